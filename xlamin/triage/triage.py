"""Examines each captured program for each symptom, and gives a row for each function and the findings, worst first."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from xlamin import baselines, policy
from xlamin.capture.recording import Account, CaptureFolder, Function, Recording, Variant
from xlamin.capture.run import named
from xlamin.errors import XlaminError
from xlamin.explore.examination import Examination
from xlamin.explore.record import Record
from xlamin.explore.retracing import Retracer
from xlamin.measure.bench import Bench
from xlamin.program.graph import Program
from xlamin.program.pairing import pair
from xlamin.program.shortening import Shortening
from xlamin.program.size import fingerprint
from xlamin.triage import caching, dispatch, large_parts, outside_xla, unrolled
from xlamin.triage.findings import Finding, Row, Triage
from xlamin.triage.one_program import examine, examine_other_data
from xlamin.triage.question import Question
from xlamin.triage.recompiles import recompile_finding
from xlamin.triage.tracing import tracing_note
from xlamin.worker.client import WorkerFailure

_TESTS_PER_PROGRAM = 5  # about how many baselines are timed, for sharing the error rate
_SIMULATED = "They share this machine's cores, so its times say little about real devices."


class Interrupted(KeyboardInterrupt):
    """Ends triage early, and holds what was known by then."""

    def __init__(self, known: Triage) -> None:
        self.known = known


def triage(
    bench: Bench,
    folder: CaptureFolder,
    recording: Recording,
    question: Question,
    say: Callable[[str], None],
    retracer: Retracer | None = None,
    record: Record | None = None,
) -> Triage:
    """Examines the recording's programs, and returns their rows and findings.

    It stops where the bench's budget ends, and notes what it did not reach.
    """
    result = Triage(notes=list(recording.notes), missed=list(recording.missed), account=recording.account)
    result.announce = None if question.only_worst else _announcer(say)
    functions = named(recording, question.function) if question.function else recording.functions
    rival = named(recording, question.against)[0] if question.against else None
    functions = [function for function in functions if function is not rival]
    if rival and not functions:
        raise XlaminError("--against needs a second jitted function. Name the slow one with --function.")
    pending = []
    for function in functions:
        row = _enter(function, result)
        pending += [(function, variant, row) for variant in _programs(function)]
    # A call that never returned comes first, and then the largest.
    pending.sort(key=lambda each: (each[1].calls > 0, -each[1].run_seconds - each[1].compile_seconds, -each[1].ops))
    if recording.account and not question.function:
        result.add(outside_xla.unjitted_finding(recording.account))
        result.notes += outside_xla.notes(recording.account, functions)
    least = 0.0 if question.function or question.baseline or rival else _least_seconds(recording.account)
    too_small = [each for each in functions if each.calls and each.running_seconds < least]
    named_baseline = f"against:{question.against_release or ''}" if rival else question.baseline
    baseline = baselines.find(named_baseline) if named_baseline else None
    error_share = 1 / max(1, len(pending) * (1 if baseline else _TESTS_PER_PROGRAM))
    begun: set[int] = set()  # the ids of functions
    examined: dict[object, tuple[float, Shortening]] = {}  # by function and ops: a call's seconds, and its shortening
    try:
        with bench.budget.at_most(bench.budget.left):
            if result.account and question.is_for_check and not (question.function or question.symptom):
                bench.use(pending[0][1].setup if pending else bench.setup)
                caching.look(bench, result.account, result)
            if question.is_quick:
                _look_quickly(folder, pending, result)
            while pending:
                function, variant, row = pending[0]
                again = ", for another of its calls" if id(function) in begun else ""
                begun.add(id(function))
                say(f"Measuring {function.name} ({variant.ops:,} ops){again}")
                bench.use(variant.setup)
                program = folder.program(variant)
                if rival:
                    program = _paired(bench, program, folder, rival)
                examination = Examination(bench, program, baseline, function, variant, error_share, record)
                is_small = 0 < variant.calls * variant.call_seconds < least or _mostly_calls_back(function, question)
                criteria = [each for each in question.criteria if not (is_small and each.is_paid_in_each_call)]
                key = id(function), fingerprint(program, structure_only=True), repr(variant.setup)
                seconds, shortening = examined.get(key, (-1.0, Shortening()))
                if variant.calls and variant.call_seconds <= 2 * seconds and not (baseline or question.test):
                    examine_other_data(examination, shortening, result, row, question)
                else:
                    shortening = examine(examination, criteria, result, row, question, None if baseline else retracer)
                    examined[key] = variant.call_seconds if row.run_seconds else -1.0, shortening
                del pending[: len(pending) if rival else 1]
                _look_for_dispatch(function, row, result)
            if not question.only_worst and any(row.kernels for row in result.rows):
                with suppress(WorkerFailure):
                    result.peak = bench.peak
    except KeyboardInterrupt:
        _finish(result, [function for function, _, _ in pending], too_small, "It was interrupted", "")
        raise Interrupted(result) from None
    advice = " Choose one with --function, or raise --budget."
    _finish(result, [function for function, _, _ in pending], too_small, "Time ran out", advice)
    if result.account and question.is_for_check and not (question.function or question.symptom):
        result.notes += large_parts.notes(result.account, functions, result.findings)
    return result


def _announcer(say: Callable[[str], None]) -> Callable[[Finding], None]:
    """Returns a function that tells of each finding once, though a later one may say more of the same fault."""
    told: set[object] = set()

    def announce(finding: Finding) -> None:
        if not finding.is_slight and _place(finding) not in told:
            told.add(_place(finding))
            say(f"Found: [{finding.kind}] {finding.claim}")

    return announce


def _look_quickly(folder: CaptureFolder, pending: list[tuple[Function, Variant, Row]], result: Triage) -> None:
    """Takes from the programs only what can be read off them, and leaves none pending."""
    for function, variant, _ in pending:
        if unrolled.is_slow_to_build(function, variant, result.account):
            result.add(unrolled.unmeasured(function, variant, folder.program(variant)))
    if pending:
        names = _names([function for function, _, _ in pending])
        result.missed.append(f"With --quick, nothing was measured of: {names}. Leave it out to examine them.")
    pending.clear()


def _look_for_dispatch(function: Function, row: Row, result: Triage) -> None:
    """Looks again for a dispatch finding, now that the time of the function's kernels is known."""
    is_found = any(each.kind == "dispatch" and each.origin is function for each in result.findings)
    if result.account and row.kernels and not is_found:
        result.add(dispatch.finding(function, result.account, sum(each.seconds for each in row.kernels)))


def _least_seconds(account: Account | None) -> float:
    """Returns the time below which calls could save nothing that shows, beside the rest of the run's JAX work."""
    work = sum(account.seconds[part] for part in ("jitted", "unjitted", "callbacks")) if account else 0.0
    return policy.TOO_SMALL_SHARE * work if work >= 2 * policy.LEAST_SAVING_SECONDS else 0.0


def _mostly_calls_back(function: Function, question: Question) -> bool:
    """Returns whether its host callbacks leave XLA too little of a call to matter."""
    if question.symptom or question.baseline:
        return False
    most_of_it = (1 - policy.HOT_SHARE) * function.running_seconds
    return function.callback_seconds > max(policy.LEAST_SAVING_SECONDS, most_of_it)


def _finish(
    result: Triage, unreached: Sequence[Function], too_small: Sequence[Function], why: str, advice: str
) -> None:
    """Keeps the worst finding of each kind for each line, and makes notes of what is too small to matter."""
    if unreached:
        result.missed.append(f"{why} before all was measured of: {_names(unreached)}.{advice}")
    if too_small:
        result.notes.append(
            f"Too small a part of the run to be worth speeding up, so examined for other faults: {_names(too_small)}."
        )
    result.notes += (f"Too small to matter: {each.claim}." for each in result.findings if each.is_slight)
    result.announce = None
    result.notes = list(dict.fromkeys(result.notes))  # a function's variants may each give the same
    worst_last = sorted((each for each in result.findings if not each.is_slight), key=Finding.rank, reverse=True)
    result.findings = sorted({_place(each): each for each in worst_last}.values(), key=Finding.rank)
    worst: dict[tuple[str, str], Finding] = {}
    for finding in result.findings:
        finding.is_lesser = worst.setdefault((finding.kind, finding.function), finding) is not finding


def _place(finding: Finding) -> object:
    """Returns what two findings share if they are one. A function may lose time at several lines, each for itself."""
    line = str(finding.source) if finding.fault and not finding.is_grave else None
    is_safe = finding.kind == "spelling" and finding.baseline and not finding.baseline.assumption
    return finding.kind, finding.function, finding.measured and finding.measured.symptom, line, is_safe


def _names(functions: Sequence[Function]) -> str:
    return ", ".join(dict.fromkeys(function.name for function in functions))


def _programs(function: Function) -> list[Variant]:
    return [variant for variant in function.variants if not variant.problem]


def _enter(function: Function, result: Triage) -> Row:
    """Adds what the capture alone says of a function."""
    name = function.name
    counts = function.calls, function.compilations, function.trace_seconds, function.compile_seconds
    result.rows.append(Row(name, function.source, *counts, lower_seconds=function.lower_seconds))
    result.add(recompile_finding(function), outside_xla.callback_finding(function))
    if result.account:
        result.add(dispatch.finding(function, result.account))
    result.notes += filter(None, [tracing_note(function)])
    if function.unread_calls > 0:
        read = function.calls - function.unread_calls
        result.notes.append(
            f"The calls of {name} were sampled: the data of {read:,} of {function.calls:,} was read, to keep the "
            "script fast. A fault that needs the values of another call is not seen."
        )
    for variant in function.variants:
        result.notes += (f"{name}: {note}" for note in variant.notes)
        if variant.problem:
            result.missed.append(f"{name} was not measured. {variant.problem}")
        elif variant.devices > 1 and variant.setup.backend == "cpu":
            result.notes.append(f"{name} runs on {variant.devices} simulated CPU devices here. {_SIMULATED}")
    return result.rows[-1]


def _paired(bench: Bench, suspect: Program, folder: CaptureFolder, rival: Function) -> Program:
    programs = [folder.program(variant) for variant in _programs(rival)]
    if not programs:
        raise XlaminError(f"{rival.name} could not be captured. Run xlamin check to see why.")
    alike = (each for each in programs if [v.type for v in each.outputs] == [v.type for v in suspect.outputs])
    paired = pair(suspect, next(alike, programs[0]))
    if words := Examination(bench, paired).difference_from(baselines.find("against")):
        raise XlaminError(f"{rival.name} gives other values than the suspect, which is called old here: {words}")
    return paired
