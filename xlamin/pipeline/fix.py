"""capture → triage → choose edits on the Program → verify a patch on the script."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import jax

from xlamin.baselines.base import Clues
from xlamin.capture.recording import CaptureFolder, Function
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.fix import target_stage
from xlamin.fix.cases import Case, Recompiling, cases
from xlamin.fix.choose import Chooser
from xlamin.fix.document import NoEdit, Sources
from xlamin.fix.edits import hoisting
from xlamin.fix.edits.base import Suspect
from xlamin.fix.goals import COMPILES_ONCE, GOALS, Goal
from xlamin.fix.instructions import Instructions
from xlamin.fix.patch import Offer, Patch
from xlamin.fix.rehearsal import Stage
from xlamin.fix.verify import PAIRS, Verifier
from xlamin.measure.budget import Budget, OutOfTime
from xlamin.measure.lab import Lab
from xlamin.pipeline.request import Progress, Request, checked_question, record
from xlamin.program.comparison import Setup
from xlamin.program.graph import Program
from xlamin.symptoms.cures import Cures
from xlamin.symptoms.gap import WORTH_REPORTING
from xlamin.symptoms.verdict import Holds, Unsure
from xlamin.triage.findings import Finding, Triage
from xlamin.triage.triage import triage

_TRIAGE_SHARE, _CHOOSING_SHARE = 0.35, 0.5  # of the time that is left
_MOST_PATCHES = 3  # that are tried on the script, as each takes a few runs of it


@dataclass
class Outcome:
    patch: Patch | None = None
    function: str = ""  # that it is for
    gain: str = ""
    tried: dict[tuple[str, str], str] = field(default_factory=dict)  # what came of each function's edits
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
            try:
                any(map(fixer.fix, cases(found, recording, folder)))
            except OutOfTime:
                outcome.missed.append("Time ran out before a patch was verified. Raise --budget.")
            outcome.runs += fixer.stage.runs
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
        if self.request.target:
            self.stage: Stage = target_stage.TargetStage(
                self.folder.path, "cpu", self.lab.budget, lab=self.lab, programs_of=self._programs_of
            )
        else:
            self.stage = Stage(self.folder.path, self.request.backend, self.lab.budget)

    def _programs_of(self, script: Target, name: str) -> list[Program]:
        recording = record(script, self.folder, self.request, self.lab.budget, Progress())
        variants = [variant for each in recording.functions if each.name == name for variant in each.variants]
        return [] if any(each.problem for each in variants) else list(map(self.folder.program, variants))

    def fix(self, case: Case | Recompiling) -> bool:
        if isinstance(case, Recompiling):
            return self._verified(case.function.name, COMPILES_ONCE, self._hoisted(case.function), WORTH_REPORTING)
        goal = GOALS[type(case.criterion)]
        return self._verified(case.function.name, goal, self._chosen(case, goal), case.least_gain)

    def _hoisted(self, function: Function) -> list[Offer]:
        how = "with its jit made once"
        try:
            edits = hoisting.edits(function, self.sources)
            return [Offer(how, Patch.of(edits, self.sources.folder, COMPILES_ONCE.complaint))]
        except NoEdit as why:
            self.outcome.tried[function.name, how] = f"no edit: {why}"
            return []

    def _chosen(self, case: Case, goal: Goal) -> list[Offer]:
        lab, name, setup = self.lab, case.function.name, case.variant.setup
        self.progress.say(f"Trying edits of {name}")
        lab.use(setup)
        complaint = f"{goal.complaint} on jax {jax.__version__} ({setup.backend})"
        chooser = Chooser(Suspect(case.function, case.program, self.sources, case.variant.replaced), complaint)
        cures, clues = (
            Cures(lab, case.criterion, lab.lift(case.comparison), case.seen),
            Clues(case.kernels, setup.backend),
        )
        is_complete = False
        with lab.budget.at_most(_CHOOSING_SHARE * lab.budget.left):
            chooser.search(cures, case.known, clues)
            is_complete = True
        if not is_complete:
            self.outcome.missed.append(f"Time ran out before all edits of {name} were tried. Raise --budget.")
        self.outcome.tried |= {(name, how): result for how, result in chooser.results.items()}
        return chooser.best_first(1 / case.least_gain)

    def _verified(self, name: str, goal: Goal, offers: list[Offer], least_gain: float) -> bool:
        outcome = self.outcome
        self.lab.close_workers()  # they hold memory that the script may need
        with tempfile.TemporaryDirectory(dir=self.folder.path) as work:
            self.stage.folder = Path(work)
            verifier = Verifier(self.stage, goal, Instructions(self.target, name, self.request.capture_seconds))
            for offer in offers:
                if self.patches == _MOST_PATCHES:
                    outcome.missed.append(f"Further edits of {name} may help, but each takes more runs of the script.")
                    break
                self.patches += 1
                self.progress.say(
                    f"Verifying {name} {offer.how}. This runs {self.target.name} again, side effects and all, "
                    f"{2 * PAIRS.least} to {2 * PAIRS.most} times"
                )
                verdict = verifier.verify(offer.patch, least_gain, to_the_end=offer.deletes_arguments)
                if isinstance(verdict, Holds):
                    outcome.patch, outcome.function, outcome.gain = offer.patch, name, goal.words(verdict.seen)
                    outcome.notes += verifier.caveats()
                    if self.request.target:
                        outcome.notes.append(target_stage.CAVEAT)
                    return True
                outcome.tried[name, offer.how] = verdict.why
                if isinstance(verdict, Unsure):
                    outcome.missed.append(f"{name} {offer.how} could not be verified: {verdict.why}.")
        return False
