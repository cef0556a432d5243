"""From a checkpoint to a finished bundle: search → confirm → dumps → explain."""

import msgspec

from xlamin import baselines, storage
from xlamin.lift.script import Repro, Wording, lift
from xlamin.measure.lab import Lab
from xlamin.measure.probe import Probe
from xlamin.measure.profile import Kernel, profile
from xlamin.pipeline.explain import EXPLAIN_SECONDS, find_causes
from xlamin.pipeline.request import Progress
from xlamin.program.comparison import Comparison
from xlamin.program.edit import suspect_of
from xlamin.program.graph import CONTROL_FLOW, walk
from xlamin.program.parse import count_ops, load_module
from xlamin.program.size import op_count
from xlamin.program.text import to_stablehlo
from xlamin.report import dumps
from xlamin.report.bundle import Bundle
from xlamin.report.record import Ops, Ratios, Report
from xlamin.search.checkpoint import Checkpoints, Origin
from xlamin.search.oracle import MeasuringOracle
from xlamin.search.passes.base import Context
from xlamin.search.search import Search
from xlamin.symptoms import SYMPTOMS
from xlamin.symptoms.base import Evidence

_EXPLAIN_SHARE = 0.15
# A title names the telling ops first, then arithmetic, then plumbing.
_ORDINARY = dict.fromkeys(("add", "subtract", "multiply", "select"), 1)
_ORDINARY |= dict.fromkeys(("broadcast_in_dim", "reshape", "convert", "compare", "iota"), 2)


class Reduction:
    def __init__(
        self, lab: Lab, bundle: Bundle, checkpoints: Checkpoints, origin: Origin, progress: Progress, *, resumed: bool
    ) -> None:
        self.lab, self.bundle, self.checkpoints, self.progress = lab, bundle, checkpoints, progress
        self.fault, self.stored = checkpoints.fault(), checkpoints.read()
        self.origin = msgspec.structs.replace(origin, options=self.stored.origin.options)
        self.symptom, self.baseline = SYMPTOMS[self.fault.symptom](self.fault.test), baselines.find(self.fault.baseline)
        self.earlier_seconds = self.stored.seconds * resumed
        self._best_ops = self.fault.ops
        lab.use(self.fault.setup)

    def run(self, explain: bool) -> Report:
        lab, budget, original = self.lab, self.lab.budget, self.fault.original
        storage.write_text(self.bundle.folder / "original.mlir", to_stablehlo(original, lab.store, locations=True))
        search = self._search()
        self._save(search, True)
        evidence = Evidence(False, "the budget ran out before it was confirmed")
        for_explaining = min(EXPLAIN_SECONDS, _EXPLAIN_SHARE * budget.total) * explain
        with budget.at_most(
            budget.left - for_explaining - min(search.oracle.confirmation_seconds() / 2, budget.total / 8)
        ):
            evidence = search.run()
        self._save(search, True)
        report = self._report(search, evidence)
        if evidence.holds:
            self.progress.say("Confirmed in fresh processes. Collecting XLA's dumps")
            with budget.at_most(budget.left):
                self._add_dumps(report, evidence)
        if report.environment is None:  # the dumps are part of what a draft promises
            report.reduced = (
                evidence if not evidence.holds else Evidence(False, "the budget ran out before XLA's dumps were made")
            )
            return self.bundle.write_report(report)
        report.confirmed = True
        if explain:
            find_causes(lab, self.bundle, report, search.best.program, self.fault, self.progress)
        report.seconds = round(search.earlier_seconds + budget.spent, 1)
        return self.bundle.publish(report, suspect_of(search.best.program))

    def _search(self) -> Search:
        lab, history = self.lab, [self.checkpoints.step(stored) for stored in self.stored.steps]
        kernels: list[Kernel] = []
        if self.symptom.name == "run" and len(history) == 1 and not self.fault.start.twins:
            with lab.budget.at_most(lab.budget.left / 5):
                kernels = profile(lab, history[0].program)
        oracle = MeasuringOracle(lab, self.symptom, self.baseline, self.symptom.bar(self.fault.evidence), self._render)
        context = Context(
            Probe(lab, history[-1].program),
            kernels,
            depends_on_values=self.symptom.depends_on_values,
            judges_text=self.symptom.judges_text,
        )
        return Search(
            history,
            oracle,
            context,
            lab.budget,
            self._save,
            set(self.stored.tried),
            self.stored.trials,
            self.earlier_seconds,
        )

    def _render(self, comparison: Comparison) -> Repro:
        wording = Wording(self.symptom.name, self.baseline.phrase, self.fault.function)
        return lift(comparison, self.fault.setup, self.lab.store, wording)

    def _save(self, search: Search, improved: bool) -> None:
        self.checkpoints.save(self.origin, search)
        best = search.best
        if improved and (comparison := self.baseline.compare(best.program)):
            self._best_ops = op_count(comparison.program)
            mlir = to_stablehlo(comparison.program, self.lab.store)
            self.bundle.write_best_so_far(self._render(comparison), mlir, self._report(search, best.evidence))
        self.progress.searching(
            self._best_ops, best.evidence.ratio, search.trials, self.lab.budget.total - self.lab.budget.spent, improved
        )

    def _report(self, search: Search, evidence: Evidence) -> Report:
        fault, suspect = self.fault, suspect_of(search.best.program)
        kinds = dict.fromkeys(op.kind for op in walk(suspect.ops, CONTROL_FLOW) if op.kind.isidentifier())
        return Report(
            symptom=fault.symptom,
            baseline=fault.baseline,
            function=fault.function,
            ops=Ops(fault.ops, op_count(suspect)),
            ratio=Ratios(fault.whole.ratio, evidence.ratio),
            trials=search.trials,
            seconds=round(search.earlier_seconds + self.lab.budget.spent, 1),
            confirmed=False,
            setup=fault.setup,
            original=fault.whole,
            reduced=evidence,
            progress=[(round(step.seconds, 1), step.size.ops) for step in search.history],
            kinds=sorted(kinds, key=lambda kind: _ORDINARY.get(kind, 0))[:3],
            test=fault.test,
        )

    def _add_dumps(self, report: Report, evidence: Evidence) -> None:
        repro, hangs = self.bundle.repro(report), evidence.why.startswith("a hang")
        collected = dumps.collect(self.lab, repro, run_suspect=not hangs)
        self.bundle.write_dumps(collected)
        report.environment, report.ops.reduced = collected.environment, count_ops(load_module(collected.mlir))
        if not hangs and not self.symptom.judges_text:
            report.hlo_reproduces = dumps.hlo_reproduces(self.lab, repro, self.symptom, evidence, collected.hlo)
