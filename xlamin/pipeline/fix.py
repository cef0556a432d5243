"""Runs `fix`: captures the script once, finds its faults, chooses edits, and verifies a patch through the tracer."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from xlamin import policy, scratch
from xlamin.capture.recording import CaptureFolder, Function, Recording, Variant
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.explore.cures import Cures
from xlamin.explore.fault import Fault
from xlamin.explore.record import Record
from xlamin.explore.retracing import Retracer
from xlamin.fix import traced_barriers
from xlamin.fix.choose import Chooser, Offer, Ranked
from xlamin.fix.document import NoEdit
from xlamin.fix.edits import hoisting
from xlamin.fix.goals import GOALS
from xlamin.fix.known import is_jitted_anew, suspect_of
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
    unsafe: dict[str, str] = field(default_factory=dict)  # by function, the best edit that was not allowed
    missed: list[str] = field(default_factory=list)  # why "there is no edit" cannot be said


def fix(target: Target, request: Request, progress: Progress) -> Outcome:
    if target.kind in ("ir", "log"):
        raise XlaminError(f"{target.name} is no Python, so there is nothing to patch. Give the script that made it.")
    budget = request.new_budget()
    question = replace(checked_question(request.question), edits="any" if request.unsafe_fixes else "safe")
    request = replace(request, question=question)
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
            fixer = _Fixer(bench, retracer, recording, Sources.of(target), progress, outcome, request.unsafe_fixes)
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


@dataclass
class _Fixer:
    bench: Bench
    retracer: Retracer
    recording: Recording
    sources: Sources
    progress: Progress
    outcome: Outcome
    allows_unsafe: bool

    def fix(self, finding: Finding) -> None:
        function, fault, variant = finding.origin, finding.measured, finding.variant
        if is_jitted_anew(finding):
            self._hoist(function)
        if not (fault and variant and fault.symptom in GOALS):
            return
        outcome, name = self.outcome, function.name
        self.bench.use(variant.setup)
        goal = GOALS[fault.symptom]
        for left, offer in self._offers(finding, variant, fault):
            assumption = offer.baseline.assumption
            if assumption and not self.allows_unsafe:
                gain = goal.remark.format(ratio=f"{1 / left:.1f}x") if left else goal.remark
                outcome.unsafe.setdefault(name, f"{name} {offer.how}. {gain}. {assumption}")
                continue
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
                finding.shortening,
            )
            verdict = verifier.verify()
            if isinstance(verdict, Holds):
                comment = goal.comment(verdict.seen.ratio, variant.setup.backend, assumption)
                outcome.patch, outcome.function = Patch.of(offer.edits, self.sources.folder, comment), name
                outcome.gain = goal.words(fault.criterion, verdict.seen)
                compared = f", with the same {', '.join(verifier.checked)}" if verifier.checked else ""
                outcome.notes = [f"Verified in fresh processes{compared}.", *dict.fromkeys(verifier.caveats)]
                outcome.notes += [f"This edit is unsafe. {assumption}"] if assumption else []
                return
            outcome.tried[name, offer.how] = verdict.why
            if isinstance(verdict, Unsure):
                outcome.missed.append(f"{name} {offer.how} could not be verified: {verdict.why}.")

    def _hoist(self, function: Function) -> None:
        outcome = self.outcome
        try:
            patch = Patch.of(hoisting.edits(function, self.sources), self.sources.folder, hoisting.ASSUMPTION)
        except NoEdit as why:
            outcome.tried[function.name, "with its jit made once"] = f"no edit: {why}"
            return
        name, cost = function.name, f"Its {function.compilations} compilations took {function.compile_seconds:.3g} s"
        if not self.allows_unsafe:
            outcome.unsafe.setdefault(name, f"{name} with its jit made once. {cost}. {hoisting.ASSUMPTION}")
            return
        outcome.patch, outcome.function, outcome.gain = patch, name, f"is no longer jitted anew there. {cost}"
        outcome.notes = ["Each of them had the very same program.", f"This edit is unsafe. {hoisting.ASSUMPTION}"]

    def _offers(self, finding: Finding, variant: Variant, fault: Fault[Any]) -> Iterator[Ranked]:
        """Yields the patches that are worth verifying, the best first."""
        bench, name, suspect = self.bench, finding.function, suspect_of(finding, self.sources)
        self.progress.say(f"Trying edits of {name}")
        if (rewritten := finding.baseline) and rewritten.substitutions:
            try:
                yield 1 / (finding.ratio or 1), Offer.of(rewritten, suspect)
            except NoEdit as why:
                self.outcome.tried[name, rewritten.phrase] = f"no edit: {why}"
            return
        chooser, is_complete = Chooser(suspect, Cures(bench, fault), self.allows_unsafe), False
        traced: list[Ranked] = []
        with bench.budget.at_most(_CHOOSING_SHARE * bench.budget.left):
            chooser.search()
            if not chooser.has_cure_in_the_function:
                traced += traced_barriers.measured(chooser, self.retracer, variant, fault)
            is_complete = True
        if not is_complete:
            self.outcome.missed.append(f"Time ran out before all edits of {name} were tried. Raise --budget.")
        self.outcome.tried |= {(name, how): result for how, result in chooser.outcomes().items()}
        self._advise_flags(name, variant, chooser)
        if (best := fault.best_way) in chooser.refusals and (places := best.places(fault.original)):
            self.outcome.advice.append(f"By hand, in {name}: {best.advice} {', '.join(places)}")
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
