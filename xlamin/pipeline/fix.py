"""capture → triage → choose edits on the Program → verify a patch on the script."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jax

from xlamin.baselines.base import Clues
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.fix import target_stage
from xlamin.fix.cases import Case, cases
from xlamin.fix.choose import Chooser, described
from xlamin.fix.document import Sources
from xlamin.fix.edits.base import Suspect
from xlamin.fix.goals import GOALS
from xlamin.fix.instructions import Instructions
from xlamin.fix.patch import Patch
from xlamin.fix.rehearsal import Stage
from xlamin.fix.verify import PAIRS, Verifier
from xlamin.measure.budget import Budget
from xlamin.measure.lab import Lab
from xlamin.pipeline.request import Progress, Request, checked_question, record
from xlamin.program.comparison import Comparison, Setup
from xlamin.program.graph import Program
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.cures import Cures
from xlamin.symptoms.gap import Gap
from xlamin.symptoms.verdict import Holds, Seen, Unsure
from xlamin.triage.findings import Finding, Triage
from xlamin.triage.triage import triage

_TRIAGE_SHARE, _CHOOSING_SHARE = 0.35, 0.5  # of the time that is left
_MOST_PATCHES = 3  # that are tried on the script, as each takes a few runs of it


@dataclass
class Outcome:
    patch: Patch | None = None
    gain: str = ""
    tried: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)  # why "there is no edit" cannot be said
    runs: int = 1  # of the script


def fix(target: Target, request: Request, progress: Progress) -> Outcome:
    if target.kind in ("ir", "log"):
        raise XlaminError(f"{target.name} is no Python, so there is nothing to patch. Give the script that made it.")
    budget = Budget(request.budget)
    request = replace(request, question=replace(checked_question(request.question), only_worst=True))
    with tempfile.TemporaryDirectory(prefix="xlamin-") as work:
        folder = CaptureFolder(Path(work))
        with Lab(Setup(), folder.store, budget) as lab:
            lab.server()  # it imports jax while the script does
            recording = record(target, folder, request, budget, progress)
            found = Triage(missed=["Time ran out before anything was measured. Raise --budget."])
            with budget.at_most(_TRIAGE_SHARE * budget.left):
                found = triage(lab, folder, recording, request.question, progress.say)
            outcome = Outcome(findings=found.findings, missed=found.missed)
            fixer = _Fixer(target, request, progress, lab, folder, outcome)
            with budget.at_most(budget.left):
                for case in cases(found, recording, folder):
                    if fixer.fix(case):
                        break
                return outcome
            outcome.missed.append("Time ran out before a patch was verified. Raise --budget.")
            return outcome


@dataclass
class _Fixer:
    target: Target
    request: Request
    progress: Progress
    lab: Lab
    folder: CaptureFolder
    outcome: Outcome
    patches: int = 0

    def __post_init__(self) -> None:
        path = Path(self.target.name)
        folder = Path.cwd() if self.target.kind == "module" else path.resolve().parent
        self.sources = Sources(folder, path if self.target.kind == "notebook" else None)

    def fix(self, case: Case) -> bool:
        chooser, name = self._chosen(case), case.function.name
        verdicts: dict[str, str] = {}
        try:
            return self._verified(case, chooser, verdicts)
        finally:
            estimates = {described(each.candidate): _estimate(case, each.left) for each in chooser.measured}
            self.outcome.tried += (
                f"{name} {how}: {why}" for how, why in (estimates | chooser.refused | verdicts).items()
            )

    def _chosen(self, case: Case) -> Chooser:
        lab, goal = self.lab, GOALS[type(case.criterion)]
        self.progress.say(f"Trying edits of {case.function.name}")
        lab.use(case.variant.setup)
        complaint = f"{goal.complaint} on jax {jax.__version__} ({case.variant.setup.backend})"
        chooser = Chooser(Suspect(case.function, case.program, self.sources, case.variant.replaced), complaint)
        compared = None if isinstance(case.seen, Gap) or not case.known else case.known.apply(case.program)
        cures = Cures(lab, case.criterion, lab.lift(compared or Comparison(case.program, "none")), case.seen)
        clues = Clues(case.kernels, case.variant.setup.backend)
        with lab.budget.at_most(_CHOOSING_SHARE * lab.budget.left):
            chooser.try_the_table(cures, case.known, clues)
            if not chooser.is_cured(cures):
                chooser.try_further(cures, clues)
            return chooser
        self.outcome.missed.append(f"Time ran out before all edits of {case.function.name} were tried. Raise --budget.")
        return chooser

    def _stage(self, work: Path, name: str) -> Stage:
        if not self.request.target:
            return Stage(work, self.request.backend, self.lab.budget)

        def programs_of(script: Target) -> list[Program]:
            recording = record(script, self.folder, self.request, self.lab.budget, Progress())
            variants = [variant for each in recording.functions if each.name == name for variant in each.variants]
            return [] if any(each.problem for each in variants) else list(map(self.folder.program, variants))

        return target_stage.TargetStage(work, "cpu", self.lab.budget, lab=self.lab, programs_of=programs_of)

    def _verified(self, case: Case, chooser: Chooser, verdicts: dict[str, str]) -> bool:
        goal, name = GOALS[type(case.criterion)], case.function.name
        self.lab.close_workers()  # they hold memory that the script may need
        with tempfile.TemporaryDirectory(dir=self.folder.path) as work:
            stage = self._stage(Path(work), name)
            verifier = Verifier(stage, goal, Instructions(self.target, name, self.request.capture_seconds))
            try:
                for candidate in chooser.best_first(1 / case.least_gain):
                    if self.patches == _MOST_PATCHES:
                        self.outcome.missed.append("Further edits gain too, but each takes more runs of the script.")
                        break
                    self.patches += 1
                    how, patch = described(candidate), chooser.patch(candidate)
                    self.progress.say(
                        f"Verifying {name} {how}. This runs {self.target.name} again, side effects and all, "
                        f"{2 * PAIRS.least} to {2 * PAIRS.most} times"
                    )
                    to_the_end = any(edit.deletes_arguments for edit in candidate.edits)
                    verdict = verifier.verify(patch, case.least_gain, to_the_end=to_the_end)
                    if isinstance(verdict, Holds):
                        self.outcome.patch = patch
                        self.outcome.gain = f"{name} {_gain(goal.gain, case.criterion, verdict.seen)}"
                        self.outcome.notes += verifier.caveats()
                        if self.request.target:
                            self.outcome.notes.append(target_stage.CAVEAT)
                        return True
                    verdicts[how] = verdict.why
                    if isinstance(verdict, Unsure):
                        self.outcome.missed.append(f"{name} {how} could not be verified: {verdict.why}.")
            finally:
                self.outcome.runs += stage.runs
        return False


def _estimate(case: Case, left: float) -> str:
    if isinstance(case.seen, Gap):
        return f"{1 / max(left, 1e-3):.2f}x"
    return "the fault stays" if left else "the fault goes"


def _gain(words: str, criterion: Criterion[Any], seen: Seen) -> str:
    if not isinstance(seen, Gap):
        return words
    before, after = criterion.amount(seen.slow), criterion.amount(seen.fast)
    return words.format(before=before, after=after, ratio=f"{seen.slow / seen.fast:.1f}x")
