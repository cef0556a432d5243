"""Answers the search by measuring: does this program still have the user's fault?"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from msgspec import Struct

from xlamin import baselines, scratch
from xlamin.baselines.base import Baseline, Choice
from xlamin.explore.explorer import Explorer
from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench
from xlamin.measure.collectives import Collective, collectives
from xlamin.measure.hlo import Optimized
from xlamin.measure.marks import Mark
from xlamin.policy import HELPS
from xlamin.program.comparison import Comparison
from xlamin.program.graph import CONTROL_FLOW, Program, walk
from xlamin.program.loops import has_stuck_loop
from xlamin.program.sharding.ops import device_count
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Holds, Rejected, Seen, Unsure, Verdict
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import compiler

_KEPT_OF_CURE = 0.6  # of the share that it removes from the original


class Marks(Struct, frozen=True):
    """Holds what tells the user's fault from others with the same symptom. It is found before the search."""

    cure: Choice | None = None
    share: float = 0.0  # of the original's gap that the cure removes
    hot_ops: tuple[int, ...] = ()  # one of these must survive
    collective: Collective | None = None  # the function's largest, which a program that is still sharded must keep
    has_stuck_loop: bool = False  # unless the function has one, an edit that makes one has only made it endless
    mark: Mark | None = None  # what XLA does to the hot op, and must go on doing


@dataclass(frozen=True)
class SameFaultCheck:
    bench: Bench
    criterion: Criterion[Any]
    baseline: Baseline
    marks: Marks
    render: Callable[[Comparison], Repro]

    @property
    def cure(self) -> Baseline | None:
        return baselines.restore(self.marks.cure) if self.marks.cure else None

    def admits(self, program: Program) -> bool:
        hot = set(self.marks.hot_ops)
        if hot and all(op.id not in hot for op in walk(program.ops, CONTROL_FLOW)):
            return False
        if not self.marks.has_stuck_loop and has_stuck_loop(program):
            return False
        return all(each.apply(program) for each in (self.baseline, self.cure) if each)

    def __call__(
        self, program: Program, effort: Effort, best: Seen | None = None, error_share: float = 1.0
    ) -> Verdict[Any]:
        comparison = self.baseline.apply(program)
        assert comparison
        if objection := self._without_the_collective(program) or self._without_the_mark(comparison):
            return objection
        if effort is Effort.FINAL:
            return self._as_rendered(comparison, error_share)
        with suppress(WorkerFailure):  # which the criterion will meet too
            if self.cure and (shortfall := self.cure.shortfall(self.bench, comparison.program)) > 1:
                return Rejected("it is too small for the original's cure to matter", shortfall=shortfall)
        verdict = self.criterion.check(self.bench, self.bench.lift(comparison), effort, best)
        if effort is Effort.QUICK or not isinstance(verdict, Holds) or not self.cure:
            return verdict
        share = self.cured_share(program, verdict.seen)
        if share is None:
            return Unsure("the cure could not be measured", verdict.seen)
        if share < max(HELPS, _KEPT_OF_CURE * self.marks.share):
            return Rejected("the original's cure does not cure it", verdict.seen)
        return verdict

    def mark_of(self, comparison: Comparison) -> Mark | None:
        """Returns the user's mark as this program has it. The worker keeps what it compiles for the timing."""
        if self.marks.mark is None:
            return None
        with self.bench.trial(self.bench.lift(comparison)) as trial:
            trial.build(["slow"])
            return self.marks.mark.found_in(Optimized(trial.ask(compiler.optimized), comparison.program))

    def _without_the_mark(self, comparison: Comparison) -> Verdict[Any] | None:
        try:
            if self.marks.mark and not self.mark_of(comparison):
                return Rejected(f"it has lost the original's {self.marks.mark.words()}")
        except WorkerFailure as failure:
            return Unsure(f"it could not be compiled ({failure.first_line})")
        return None

    def _without_the_collective(self, program: Program) -> Verdict[Any] | None:
        """Returns a verdict against a sharded program that has lost the original's collective, or else None.

        Simulated devices share the cores, so on them almost any sharded program looks slow.
        """
        if (wanted := self.marks.collective) is None or device_count(program) == 1:
            return None
        try:
            is_kept = wanted.is_kept_by(collectives(self.bench, program))
        except WorkerFailure as failure:
            return Unsure(f"it could not be compiled ({failure.first_line})")
        return None if is_kept else Rejected(f"it has lost the original's {wanted.opcode}")

    def cured_share(self, program: Program, seen: Seen) -> float | None:
        comparison = self.baseline.apply(program)
        if self.cure is None or comparison is None:
            return None
        if self.cure == self.baseline:
            return 1.0
        return Explorer.for_cures(self.bench, self.criterion, self.bench.lift(comparison), seen).share(self.cure)

    def _as_rendered(self, comparison: Comparison, error_share: float) -> Verdict[Any]:
        self.bench.close_workers()  # so that they hold no memory and no accelerator
        with scratch.folder() as folder:
            repro = replace(self.render(comparison), folder=folder)
            repro.write(folder)
            return replace(self.criterion, error_share=error_share).check(self.bench, repro, Effort.FINAL)
