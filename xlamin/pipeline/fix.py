"""Runs `fix`: captures the script once, finds its faults, chooses edits, and verifies a patch through the tracer."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jax

from xlamin import policy, scratch
from xlamin.capture.recording import CaptureFolder, Function, Recording, Variant
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.explore.cures import Cures
from xlamin.explore.fault import Fault
from xlamin.explore.record import Record
from xlamin.explore.retracing import Retracer
from xlamin.fix import traced_barriers
from xlamin.fix.choose import Chooser, Offer
from xlamin.fix.document import NoEdit
from xlamin.fix.edits import hoisting
from xlamin.fix.edits.base import Suspect
from xlamin.fix.goals import GOALS
from xlamin.fix.patch import Patch
from xlamin.fix.sources import Sources
from xlamin.fix.verify import Verifier
from xlamin.measure.bench import Bench
from xlamin.measure.budget import OutOfTime
from xlamin.pipeline.request import Progress, Request, captured, checked_question
from xlamin.program.comparison import Setup
from xlamin.symptoms.verdict import Holds, Unsure
from xlamin.triage.findings import Finding, Triage
from xlamin.triage.triage import triage

_TRIAGE_SHARE, _CHOOSING_SHARE = 0.35, 0.5  # of the time that is left


@dataclass
class Outcome:
    patch: Patch | None = None
    function: str = ""  # that it is for
    gain: str = ""
    tried: dict[tuple[str, str], str] = field(default_factory=dict)  # what came of each function's edits
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on the patch, the first of which says how it was verified
    advice: list[str] = field(default_factory=list)  # what helps, and is no edit
    missed: list[str] = field(default_factory=list)  # why "there is no edit" cannot be said


def fix(target: Target, request: Request, progress: Progress) -> Outcome:
    if target.kind in ("ir", "log"):
        raise XlaminError(f"{target.name} is no Python, so there is nothing to patch. Give the script that made it.")
    budget = request.new_budget()
    request = replace(request, question=replace(checked_question(request.question), only_worst=True))
    with scratch.folder() as work, Bench(Setup(), (folder := CaptureFolder(work)).store, budget) as bench:
        bench.server()  # it imports jax while the script does
        with captured(target, folder, request, bench, progress) as (recording, retracer):
            assert retracer
            found = Triage(missed=["Time ran out before anything was measured. Raise --budget."])
            record = Record(is_written=False)
            with budget.at_most(_TRIAGE_SHARE * budget.left):
                found = triage(bench, folder, recording, request.question, progress.say, retracer, record)
            for line in record.words:
                progress.say(line)
            outcome = Outcome(findings=found.findings, missed=found.missed)
            fixer = _Fixer(bench, retracer, recording, _sources(target), progress, outcome)
            try:
                for finding in _in_order(found.findings):
                    fixer.fix(finding)
                    if outcome.patch:
                        break
            except OutOfTime:
                outcome.missed.append("Time ran out before a patch was verified. Raise --budget.")
            return outcome


def _in_order(findings: list[Finding]) -> list[Finding]:
    """Returns the worst first, but a spelling before any finding of its function that gains less."""
    ordered: list[Finding] = []
    for finding in findings:
        causes = (each for each in findings if each.kind == "spelling" and each.origin is finding.origin)
        better = [each for each in causes if finding.ratio and (each.ratio or 0) > finding.ratio]
        ordered += (each for each in (*better, finding) if not any(each is known for known in ordered))
    return ordered


def _sources(target: Target) -> Sources:
    path = Path(target.name)
    folder = Path.cwd() if target.kind == "module" else path.resolve().parent
    return Sources(folder, path if target.kind == "notebook" else None)


@dataclass
class _Fixer:
    bench: Bench
    retracer: Retracer
    recording: Recording
    sources: Sources
    progress: Progress
    outcome: Outcome

    def fix(self, finding: Finding) -> None:
        function, fault, variant = finding.origin, finding.measured, finding.variant
        if finding.count and any(signature.new_function for signature in function.signatures):
            self._hoist(function)
        if not (fault and variant and fault.symptom in GOALS):
            return
        outcome, name = self.outcome, function.name
        self.bench.use(variant.setup)
        for offer in self._offers(finding, variant, fault):
            self.progress.say(f"Verifying {name} {offer.how}")
            verifier = Verifier(
                self.bench,
                self.retracer,
                self.recording,
                self.sources,
                function,
                variant,
                fault,
                offer,
                finding.share_of_trips,
            )
            verdict = verifier.verify()
            if isinstance(verdict, Holds):
                outcome.patch, outcome.function = offer.patch, name
                outcome.gain = GOALS[fault.symptom].words(fault.criterion, verdict.seen)
                compared = f", with the same {', '.join(verifier.checked)}" if verifier.checked else ""
                outcome.notes = [f"Verified in fresh processes{compared}.", *dict.fromkeys(verifier.caveats)]
                return
            outcome.tried[name, offer.how] = verdict.why
            if isinstance(verdict, Unsure):
                outcome.missed.append(f"{name} {offer.how} could not be verified: {verdict.why}.")

    def _hoist(self, function: Function) -> None:
        outcome = self.outcome
        try:
            edits = hoisting.edits(function, self.sources)
            outcome.patch = Patch.of(edits, self.sources.folder, "this compiles again and again")
        except NoEdit as why:
            outcome.tried[function.name, "with its jit made once"] = f"no edit: {why}"
            return
        cost = f"{function.compilations} compilations took {function.compile_seconds:.3g} s"
        outcome.function, outcome.gain = function.name, f"is no longer jitted anew there. Its {cost}"
        outcome.notes = ["Each of them had the same program, and the source shows that nothing it reads can change."]

    def _offers(self, finding: Finding, variant: Variant, fault: Fault[Any]) -> Iterator[Offer]:
        """Yields the patches that are worth verifying, the best first."""
        bench, name, setup = self.bench, finding.function, variant.setup
        self.progress.say(f"Trying edits of {name}")
        suspect = Suspect(finding.origin, fault.original, self.sources, variant.replaced, fault.symptom == "mismatch")
        complaint = f"{GOALS[fault.symptom].complaint} on jax {jax.__version__} ({setup.backend})"
        if (rewritten := finding.baseline) and rewritten.substitutions:
            try:
                yield Offer.of(rewritten, suspect, complaint)
            except NoEdit as why:
                self.outcome.tried[name, rewritten.phrase] = f"no edit: {why}"
            return
        chooser, is_complete = Chooser(suspect, complaint, Cures(bench, fault)), False
        traced: list[tuple[float, Offer]] = []
        with bench.budget.at_most(_CHOOSING_SHARE * bench.budget.left):
            chooser.search()
            if not chooser.has_cure_in_the_function:
                traced += traced_barriers.measured(chooser, self.retracer, variant, fault)
            is_complete = True
        if not is_complete:
            self.outcome.missed.append(f"Time ran out before all edits of {name} were tried. Raise --budget.")
        self.outcome.tried |= {(name, how): result for how, result in chooser.outcomes().items()}
        self._advise_flags(name, variant, chooser)
        yield from chooser.best_first(1 / policy.WORTH_REPORTING, traced)

    def _advise_flags(self, name: str, variant: Variant, chooser: Chooser) -> None:
        for result in sorted(chooser.evidence, key=lambda each: each.left):
            option = result.baseline
            if option.flags and result.left <= 1 / policy.WORTH_REPORTING and not chooser.offer(option):
                self.outcome.advice += [
                    f"An option helps {name} ({chooser.effect(result)}). "
                    f"It cannot go on the jit, as {chooser.refusals[option]}. Set it for the whole run:",
                    f"  XLA_FLAGS={shlex.quote(f'{variant.setup.xla_flags} {option.flags}'.strip())}",
                ]
                return
