"""Takes a checkpoint to a finished bundle: it finds a cure, searches, confirms, collects the dumps and explains."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from xlamin import limits, scratch, storage
from xlamin.explain.scaling import measure_scaling
from xlamin.explore.cures import Cures
from xlamin.explore.origin import cause as cause_of_difference
from xlamin.lift.script import Repro, Wording, lift
from xlamin.measure import heap
from xlamin.measure.bench import Bench
from xlamin.measure.probe import Probe
from xlamin.pipeline.explain import EXPLAIN_SECONDS, find_causes
from xlamin.pipeline.request import Progress
from xlamin.program.chains import as_compiled
from xlamin.program.comparison import Comparison
from xlamin.program.edit import suspect_of
from xlamin.program.graph import CONTROL_FLOW, WHILE, variables, walk
from xlamin.program.parse import count_ops, load_module
from xlamin.program.private import without_private_constants
from xlamin.program.sharding.ops import device_count
from xlamin.program.size import op_count
from xlamin.program.text import to_stablehlo
from xlamin.report import dumps
from xlamin.report.bundle import Bundle
from xlamin.report.privacy import scrub
from xlamin.report.record import ORDINARY_KINDS, Ops, Ratios, Report, SameFault
from xlamin.search import passes
from xlamin.search.check import SameFaultCheck
from xlamin.search.checkpoint import Checkpoints, Origin
from xlamin.search.guided import shortcut
from xlamin.search.jobs import Jobs, default_jobs
from xlamin.search.marks import find_marks
from xlamin.search.passes.base import Context, Passes
from xlamin.search.search import choose, search
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.death import Death
from xlamin.symptoms.difference import Difference
from xlamin.symptoms.verdict import Holds, Seen, Unsure, Verdict

# Shares of the whole budget that the search leaves for what follows it.
_EXPLAIN_SHARE, _CONFIRMATION_SHARE, _DUMPS_SHARE = 0.15, 0.2, 0.05
_LEAST_CONFIRMATION_SECONDS, _LEAST_PATIENCE_SECONDS = 15.0, 3.0


class Reduction:
    def __init__(
        self,
        bench: Bench,
        bundle: Bundle,
        checkpoints: Checkpoints,
        origin: Origin,
        progress: Progress,
        *,
        resumed: bool,
    ) -> None:
        self.bench, self.bundle, self.checkpoints, self.progress = bench, bundle, checkpoints, progress
        self.fault, self.history, stored = checkpoints.fault(), checkpoints.history(), checkpoints.read()
        self.origin, self.marks = msgspec.structs.replace(origin, options=stored.origin.options), stored.marks
        self.criterion, self.baseline = self.fault.criterion, self.fault.other_way
        self.history.earlier_seconds = stored.seconds if resumed else 0.0
        self.history.on_change = self._save
        self._best_ops, self._is_resumed = self.fault.ops, resumed
        bench.use(self.fault.setup)
        self._cures = Cures(bench, self.fault)

    @property
    def seconds(self) -> float:
        return self.history.earlier_seconds + self.bench.budget.spent

    def run(self, explain: bool, jobs: int | None = 1) -> Report[Any]:
        bench, budget, fault = self.bench, self.bench.budget, self.fault
        self._write_original()
        self._save(True)
        if self.marks is None:
            self.progress.say("Looking for a cure, to tell this fault from others")
            self.marks = find_marks(self._cures)
        check = SameFaultCheck(bench, self.criterion, self.baseline, self.marks, self._render)
        for_explaining = min(EXPLAIN_SECONDS, _EXPLAIN_SHARE * budget.total) if explain else 0.0
        verdict: Verdict[Any] = Unsure("the budget ran out before it was confirmed")
        with budget.at_most(budget.left - for_explaining - _DUMPS_SHARE * budget.total):
            with bench.heap_kept_warm(fault.needs_warm_heap):
                self._search(check, jobs)
            verdict = choose(self.history, check, budget)
        for error in dict.fromkeys(self.history.errors):
            self.progress.say(f"{error}. The search went on without it.")
        self._save(True)
        if not isinstance(verdict, Holds):
            return self._unconfirmed(verdict.seen or self.history.best.seen, verdict.why)
        self.progress.say("Confirmed in fresh processes. Collecting XLA's dumps")
        report = self._report(verdict.seen)
        with budget.at_most(budget.left):
            comparison = self.baseline.apply(self.history.best.program)
            assert comparison
            if isinstance(seen := verdict.seen, Difference):
                report.reduced = msgspec.structs.replace(seen, cause=cause_of_difference(bench, comparison, seen))
            report.mark = check.mark_of(comparison)
            self._add_dumps(report, comparison)
            report.same_fault = self._same_fault(check, verdict.seen)
            report.scaling = measure_scaling(
                bench, self.criterion, self.baseline, self.history.best.program, verdict.seen
            )
        if report.environment is None:  # the dumps are part of what a draft promises
            return self._unconfirmed(verdict.seen, "the budget ran out before XLA's dumps were made")
        report.confirmed = True
        if explain:
            find_causes(bench, self.bundle, report, self.history.best.program, self._cures, self.progress)
        report.seconds = round(self.seconds, 1)
        return self.bundle.publish(report, suspect_of(self.history.best.program))

    def restore(self) -> None:
        """Writes a finished bundle's files again. What was measured stays, and so does a repro.py that is there."""
        report, program = self.bundle.confirmed_report(), self.history.best.program
        comparison = self.baseline.apply(program)
        assert comparison
        if not self.bundle.has_repro:
            self._render(comparison).write(self.bundle.folder)
        self._write_original()
        self._write_dumps(report, comparison)
        self.bundle.publish(report, suspect_of(program))

    def _write_original(self) -> None:
        text = to_stablehlo(self.fault.original, self.bench.store, locations=True)
        storage.write_text(self.bundle.folder / "original.mlir", text)

    def _search(self, check: SameFaultCheck, jobs: int | None) -> None:
        bench, budget, criterion = self.bench, self.bench.budget, self.criterion
        cure_at = check.cure.at if check.cure else ()
        context = Context(Probe(bench, self.history.best.program), cure_at=cure_at)
        if self.fault.kernels:
            context = replace(context, hot_kernel=self.fault.kernels[0].ops)
        if self.fault.needs_warm_heap and not self.baseline.is_narrow:  # only one side would pay for larger arrays
            context = replace(context, most_bytes=heap.CACHED_BYTES)
        for_confirming = max(_CONFIRMATION_SHARE * budget.total, _LEAST_CONFIRMATION_SECONDS)
        for_a_hang = limits.CANDIDATE_SECONDS if self.fault.seen.never_returns else 0.0
        with (
            budget.at_most(budget.left - min(for_confirming, budget.left / 2) - for_a_hang),
            bench.waiting(self._patience()),
            ExitStack() as stack,
        ):
            moves = self._moves()
            if (count := self._job_count(jobs)) == 1:
                first, *laxer = (replace(check, criterion=each) for each in self._criteria_left())
                guide = (
                    partial(shortcut, bench, self.history, context, first)
                    if criterion.is_paid_in_each_call
                    else lambda: None
                )
                search(
                    self.history,
                    moves,
                    context,
                    first,
                    budget,
                    laxer=laxer,
                    shortcut=guide,
                    stays_strict=first.criterion.stays_strict,
                )
                return
            side_by_side = Jobs(
                check, [replace(check, bench=stack.enter_context(bench.another())) for _ in range(count)]
            )
            search(self.history, moves, context, side_by_side, budget, side_by_side)
            side_by_side.close()

    def _patience(self) -> float:
        """Returns the seconds after which a request in the search counts as a hang.

        An edit may make a `while` endless, so with one it waits only a few times as long as triage ever had to.
        """
        fault, usual = self.fault, self.criterion.patience(self.fault.seen)
        has_while = self.criterion.runs_program and any(op.name == WHILE for op in walk(fault.start.ops))
        if not has_while or fault.seen.never_returns or self._is_resumed:
            return usual
        return min(usual, _LEAST_PATIENCE_SECONDS + 2 * self.bench.longest_reply)

    def _moves(self) -> Passes:
        seen = self.fault.seen
        if not self.criterion.runs_program or (isinstance(seen, Death) and seen.is_in_compiler):
            return passes.WITH_ANY_VALID_TEXT
        return passes.WITH_REAL_VALUES if isinstance(seen, Difference) else passes.STANDARD

    def _criteria_left(self) -> list[Criterion[Any]]:
        """Returns the criteria to search with, the strictest first.

        A resumed search may have settled for less already.
        """
        every, best = [self.criterion, *self.criterion.laxer()], self.history.best
        while len(every) > 1 and len(self.history.steps) > 1 and not isinstance(every[0].judge(best.seen, None), Holds):
            del every[0]
        return every

    def _job_count(self, asked: int | None) -> int:
        criterion, fault = self.criterion, self.fault
        if criterion.needs_clock or fault.seen.never_returns or fault.setup.uses_accelerator:
            return 1
        if asked or not criterion.runs_program:  # the user's own command may not be safe beside itself
            return asked or 1
        return default_jobs(sum(var.type.bytes for var in variables(fault.start)))

    def _render(self, comparison: Comparison) -> Repro:
        wording = Wording(self.criterion.name, self.baseline.phrase, self.fault.function, self.fault.seen)
        return lift(comparison, self.fault.setup.published(comparison), self.bench.store, wording)

    def _save(self, best_changed: bool) -> None:
        self.checkpoints.save(self.origin, self.history, self.marks, self.seconds)
        best, budget = self.history.best, self.bench.budget
        if best_changed and (comparison := self.baseline.apply(best.program)):
            self._best_ops = op_count(comparison.program)
            mlir = to_stablehlo(comparison.program, self.bench.store)
            self.bundle.write_best_so_far(self._render(comparison), mlir, self._report(best.seen))
        seconds_left = budget.total - budget.spent
        self.progress.searching(self._best_ops, best.seen.ratio, self.history.trials, seconds_left, best_changed)

    def _report(self, seen: Seen) -> Report[Any]:
        fault, history, suspect = self.fault, self.history, suspect_of(self.history.best.program)
        ops = list(walk(as_compiled(suspect).ops, CONTROL_FLOW))
        kinds = dict.fromkeys(op.kind for op in ops if op.kind.isidentifier())
        at_fault = {op.kind for op in walk(suspect.ops, CONTROL_FLOW) if op.id in fault.at_fault}
        return Report(
            symptom=fault.symptom,
            baseline=fault.baseline,
            function=fault.function,
            ops=Ops(fault.ops, op_count(suspect)),
            ratio=Ratios(fault.in_original.ratio if fault.is_seen_in_original else None, seen.ratio),
            trials=history.trials,
            seconds=round(self.seconds, 1),
            confirmed=False,
            same_fault=None,
            setup=fault.setup.published(self.baseline.apply(history.best.program)),
            original=fault.whole,
            reduced=seen,
            devices=device_count(suspect),
            is_part=fault.is_cut,
            is_reduced=len(history.steps) > 1 or fault.is_cut,
            keeps_hottest_op=bool(at_fault),
            share=round(fault.share, 2),
            part=fault.part,
            progress=[(round(step.seconds, 1), step.size.ops) for step in history.steps],
            kinds=sorted(kinds, key=lambda kind: (kind not in at_fault, ORDINARY_KINDS.get(kind, 0)))[:3],
            test=fault.test,
            test_is_scrubbed=scrub(fault.test) != fault.test,
        )

    def _unconfirmed(self, seen: Seen, why: str) -> Report[Any]:
        return self.bundle.write_report(msgspec.structs.replace(self._report(seen), why=why))

    def _same_fault(self, check: SameFaultCheck, seen: Seen) -> SameFault | None:
        if check.cure is None:
            return None
        share = check.cured_share(self.history.best.program, seen) or 0.0
        places = check.cure.places(self.fault.original)
        return SameFault(check.cure.spec, round(min(1.0, max(0.0, share)), 3), check.marks.share, places)

    def _write_dumps(self, report: Report[Any], comparison: Comparison) -> dumps.Dumps:
        """Writes the repro's dumps. If XLA compiles any of the user's data in, those for posting are a stand-in's."""
        collect = partial(dumps.collect, self.bench, run_suspect=not report.reduced.never_returns)
        own = posted = collect(self.bundle.repro(report))
        program, other = (each and without_private_constants(each) for each in (comparison.program, comparison.other))
        if (stand_in := msgspec.structs.replace(comparison, program=program, other=other)) != comparison:
            with scratch.folder() as folder:
                repro = replace(self._render(stand_in), folder=folder)
                repro.write(folder)
                posted = collect(repro)
        self.bundle.write_dumps(own, posted)
        return own

    def _add_dumps(self, report: Report[Any], comparison: Comparison) -> None:
        repro, finishes = self.bundle.repro(report), not report.reduced.never_returns
        collected = self._write_dumps(report, comparison)
        report.environment, report.ops.reduced = collected.environment, count_ops(load_module(collected.mlir))
        if finishes and self.criterion.runs_program:
            report.output = dumps.output_of(self.bench, repro)
        if finishes and self.criterion.runs_program and report.devices == 1:  # the import is for one device
            report.hlo_reproduces = dumps.hlo_reproduces(
                self.bench, repro, self.criterion, report.reduced, collected.hlo
            )
