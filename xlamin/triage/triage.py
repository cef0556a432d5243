"""A Recording → one row a function, and findings, worst first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from xlamin import baselines
from xlamin.baselines.base import Baseline
from xlamin.capture.recording import CaptureFolder, Function, Recording, Variant
from xlamin.capture.run import named
from xlamin.errors import XlaminError
from xlamin.measure.lab import Lab
from xlamin.measure.statistics import TRIAGE
from xlamin.program.graph import Program
from xlamin.program.pairing import pair
from xlamin.symptoms import Run, UsersTest
from xlamin.symptoms.base import Bar
from xlamin.triage.examine import Examination, Sighting, SpellingsDisagree
from xlamin.triage.findings import Fault, Finding, Row, Triage
from xlamin.triage.recompiles import recompile_finding
from xlamin.worker.client import WorkerFailure

EVERY_SYMPTOM = ("crash", "mismatch", "run", "compile")
_TYPICAL_CALLS = 100  # a script that shows a fault often makes only a few of the calls that real use does
_SLOW_TRACE_SECONDS = 1.0


@dataclass(frozen=True)
class Question:
    function: str | None = None
    symptom: str | None = None
    baseline: str | None = None
    against: str | None = None
    test: str | None = None
    only_worst: bool = False  # skips what cannot outrank a finding already made


def triage(
    lab: Lab, folder: CaptureFolder, recording: Recording, question: Question, say: Callable[[str], None]
) -> Triage:
    """Stops where the lab's budget ends, and notes what it did not reach."""
    result = Triage(notes=list(recording.notes))
    functions = named(recording, question.function) if question.function else recording.functions
    rival = named(recording, question.against)[0] if question.against else None
    if not (functions := [function for function in functions if function is not rival]):
        raise XlaminError("--against needs a second jitted function. Name the slow one with --function.")
    pending: list[tuple[Function, Variant, Row]] = []
    for function in functions:
        row = Row(
            function.name,
            function.source,
            function.calls,
            function.compilations,
            function.trace_seconds,
            function.compile_seconds,
        )
        result.rows.append(row)
        result.findings += filter(None, [recompile_finding(function)])
        result.notes += _notes(function)
        pending += [(function, variant, row) for variant in function.variants if not variant.problem]
    pending.sort(key=lambda each: (each[1].calls > 0, -each[1].run_seconds - each[1].compile_seconds, -each[1].ops))
    plan_tests = len(pending) * (1 if question.baseline or rival else len(Run.baselines) + 1)
    with lab.budget.at_most(lab.budget.left):
        while pending:
            function, variant, row = pending[0]
            say(f"Measuring {function.name} ({variant.ops:,} ops)")
            lab.use(variant.setup)
            program = folder.program(variant)
            examination = Examination(
                lab,
                pair(program, _rival_program(folder, rival, program)) if rival else program,
                row,
                TRIAGE.shared_by(plan_tests),
                (question.symptom,) if question.symptom else EVERY_SYMPTOM,
                baselines.Against() if rival else baselines.find(question.baseline) if question.baseline else None,
                thorough=not question.only_worst,
            )
            try:
                result.notes += (
                    f"{function.name}: {note}" for note in _examine(examination, variant, question, result)
                )
            finally:
                result.findings += (
                    _finding(function, variant, examination, s, question) for s in examination.sightings.values()
                )
            del pending[: len(pending) if rival else 1]
    if pending:
        names = ", ".join(dict.fromkeys(function.name for function, _, _ in pending))
        result.notes.append(
            f"Time ran out before all was measured of: {names}. Choose one with --function, or raise --budget."
        )
    sharded = any(variant.devices > 1 for function in functions for variant in function.variants)
    if not (result.findings or sharded or any(row.ruled_out for row in result.rows)):
        raise XlaminError("\n".join(["Nothing could be measured.", *result.notes]))
    ranked = sorted(result.findings, key=Finding.rank)
    result.findings = list({(each.kind, each.function): each for each in reversed(ranked)}.values())
    result.findings.sort(key=Finding.rank)
    return result


def _rival_program(folder: CaptureFolder, rival: Function, suspect: Program) -> Program:
    programs = [folder.program(variant) for variant in rival.variants if not variant.problem]
    if not programs:
        raise XlaminError(f"{rival.name} could not be captured. Run xlamin check to see why.")
    return next((p for p in programs if [v.type for v in p.outputs] == [v.type for v in suspect.outputs]), programs[0])


def _notes(function: Function) -> Iterator[str]:
    if function.trace_seconds > max(_SLOW_TRACE_SECONDS, function.compile_seconds / 2):
        yield (
            f"{function.name}: {function.trace_seconds:.1f} s went on tracing in Python, which is no XLA bug. "
            "Write long Python loops as lax.scan, and move other Python work out of the function."
        )
    for variant in function.variants:
        yield from (f"{function.name}: {note}" for note in variant.notes)
        if variant.problem:
            yield f"{function.name} was not measured. {variant.problem}"
        elif variant.devices > 1:
            yield f"{function.name} is sharded over {variant.devices} devices, and was measured on one."


def _examine(examination: Examination, variant: Variant, question: Question, so_far: Triage) -> Iterator[str]:
    """Yields notes."""
    lab, program, found = examination.lab, examination.program, examination.sightings
    if question.test:
        evidence = UsersTest(question.test).observe(lab, Baseline().compare(program), Bar())  # type: ignore[arg-type]
        if evidence.failed:
            raise XlaminError(f"--test could not be run: {evidence.why}. Check the command.")
        found |= {"test": Sighting("test", Baseline(), program, evidence, evidence)} if evidence.holds else {}
        examination.row.ruled_out += [] if evidence.holds else [f"{evidence.why} on the whole program"]
        return
    try:
        if failure := examination.survives():
            yield from [] if found else [f"it could not be measured, because of {failure.why.splitlines()[0][:300]}"]
            return
        examination.row.ruled_out += ["a crash: it compiles and runs"] * ("crash" in examination.symptoms)
        examination.look_at_results_and_run_time()
        slow_enough = "run" in examination.symptoms and examination.run_seconds > 3 * Run.least_gap
        if slow_enough and not found and not examination.baseline:
            examination.look_for_slow_spot()
        weights = [each.weight for each in so_far.findings if each.fault] + [
            _weight(s, variant) for s in found.values()
        ]
        # Compiling again and again costs more than any slowness of one compilation.
        recompiles = not (question.symptom or question.baseline) and any(
            (each.kind, each.function) == ("recompile", examination.row.function) for each in so_far.findings
        )
        outranked = question.only_worst and (
            "mismatch" in found or recompiles or max(weights, default=0) > examination.compile_seconds
        )
        if "compile" in examination.symptoms and not outranked:
            examination.look_at_compile_time()
    except WorkerFailure as error:
        yield f"it could not be measured, because of {str(error).splitlines()[0][:300]}"
    except SpellingsDisagree:
        raise XlaminError(
            f"{question.against} gives other values than the suspect. --against needs the same results."
        ) from None


def _weight(sighting: Sighting, variant: Variant) -> float:
    if sighting.symptom == "test":
        return -variant.ops
    return sighting.evidence.gap * (max(variant.calls, _TYPICAL_CALLS) if sighting.symptom == "run" else 1)


def _finding(
    function: Function, variant: Variant, examination: Examination, seen: Sighting, question: Question
) -> Finding:
    evidence, phrase = seen.evidence, seen.baseline.phrase
    times = f"{evidence.ratio or 0:.1f}x slower"
    where = "has a part that runs" if seen.whole is not evidence else "runs"
    summary = {
        "run": f"{where} {times} than {phrase} ({1e3 * evidence.slow:.3g} ms against {1e3 * evidence.fast:.3g} ms)",
        "compile": f"compiles {times} than {phrase} ({evidence.slow:.2f} s against {evidence.fast:.2f} s)",
        "mismatch": f"gives a wrong result under jit: {evidence.why}",
        "crash": f"ends in {evidence.why}",
        "test": "passes your test",
    }[seen.symptom]
    fault = Fault(
        seen.symptom,
        seen.baseline.spec,
        function.name,
        variant.setup,
        variant.ops,
        examination.program,
        seen.start,
        evidence,
        seen.whole,
        question.test or "",
    )
    lost = evidence.gap * (max(variant.calls, 1) if seen.symptom == "run" else 1)
    return Finding(seen.symptom, function.name, function.source, summary, lost, _weight(seen, variant), fault)
