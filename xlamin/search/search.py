"""The one search. It knows neither the symptom nor the baseline: only passes, sizes and an oracle."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

from msgspec import Struct

from xlamin.measure.budget import Budget
from xlamin.program.graph import Program
from xlamin.program.size import Size, fingerprint, size
from xlamin.search import passes
from xlamin.search.passes.base import Context, Pass
from xlamin.search.passes.enlarge import enlarged
from xlamin.symptoms.base import Evidence

# The ops have stalled when this many trials, and this share of the budget, have not cut them by this share.
_STALL_TRIALS, _STALL_BUDGET_SHARE, _PROGRESS = 20, 1 / 15, 0.07
# After this share of the budget, only larger gains are worth the user's wait.
_LATE_BUDGET_SHARE, _LATE_PROGRESS = 1 / 5, 0.25
_FINE_GRAIN = 2  # that coarser moves fail says little of the finer ones
_FEW_OPS = 60  # so few that every move can be tried
_POLISH_BUDGET_SHARE = 1 / 15
_RETRIES = 2


class Step(Struct, dict=True):
    """A program that the search accepted."""

    program: Program
    evidence: Evidence
    seconds: float = 0.0
    move: str = "start"

    @cached_property
    def size(self) -> Size:
        return size(self.program)


class Oracle(Protocol):
    def judge(self, candidate: Program, best: Step) -> Evidence | None:
        """None if it cannot show the symptom, which takes no trial to see."""

    def recheck(self, step: Step) -> bool:
        """A quick second opinion."""

    def confirm(self, program: Program) -> Evidence: ...

    def distrust(self) -> None:
        """It has accepted a program wrongly, and should be stricter from here on."""

    def relax(self, best: Step) -> bool:
        """Whether it will now let through some candidates that it turned down, as a way on from a poor `best`."""

    def needs_room(self, step: Step) -> bool:
        """Whether the symptom seems to depend on how much memory the program uses."""

    def confirmation_seconds(self) -> float: ...


class _Stalled(Exception):
    pass


@dataclass
class Search:
    history: list[Step]
    oracle: Oracle
    context: Context
    budget: Budget
    on_change: Callable[["Search", bool], None] = lambda search, improved: None
    tried: set[str] = field(default_factory=set)
    trials: int = 0
    earlier_seconds: float = 0.0  # spent before a resume
    _checked: int = 0  # the last position in the history that had a second opinion
    _mark: tuple[int, int, float] | None = None  # ops, trials and seconds at the last real progress
    _late: float = 0.0
    _near_misses: set[str] = field(default_factory=set)  # slow enough, but turned down for another reason
    _grain: int = 1  # of the round under way

    @property
    def best(self) -> Step:
        return self.history[-1]

    def run(self) -> Evidence:
        """Reduces and confirms. If the evidence holds, it is that of `best`."""
        for _ in range(1 + _RETRIES):
            self._reduce()
            confirmed = self._confirm()
            if confirmed.holds or len(self.history) == 1 or not self.budget.left:
                return confirmed
            if rescued := self._confirm_with_larger_arrays():
                return rescued
            self.oracle.distrust()
            self._back_up()
        steps_back = 1
        while not (confirmed := self._confirm()).holds and len(self.history) > 1 and self.budget.left:
            del self.history[max(1, len(self.history) - steps_back) :]
            self.on_change(self, True)
            steps_back *= 2
        return confirmed

    def _confirm_with_larger_arrays(self) -> Evidence | None:
        """A program at the edge of a memory threshold may need only to be further past it."""
        larger = enlarged(self.best.program, last_resort=True) if self.oracle.needs_room(self.best) else None
        if larger is None or not (confirmed := self._confirm(larger)).holds:
            return None
        self.history.append(Step(larger, confirmed, self.earlier_seconds + self.budget.spent, "enlarged"))
        return confirmed

    def _confirm(self, program: Program | None = None) -> Evidence:
        with self.budget.at_most(self.budget.left):
            return self.oracle.confirm(program or self.best.program)
        return Evidence(False, "the budget ran out before it was confirmed")

    def _spare_seconds(self) -> float:
        return self.budget.left - min(2 * self.oracle.confirmation_seconds(), 0.45 * self.budget.total)

    def _reduce(self) -> None:
        polish_seconds = _POLISH_BUDGET_SHARE * self.budget.total
        with self.budget.at_most(self._spare_seconds() - polish_seconds):
            self._descend()
            if self._near_misses and self.oracle.relax(self.best):
                self.tried -= self._near_misses
                self._descend()
        self._mark = None
        with self.budget.at_most(min(polish_seconds, self._spare_seconds())):
            ops = self.best.size.ops
            self._sweep_all(passes.POLISH)
            if self.best.size.ops < ops:  # a dropped axis can leave ops that do nothing
                self._sweep_all(passes.GRAINED)

    def _descend(self) -> None:
        self._mark = self.best.size.ops, self.trials, self.budget.spent
        self._late = self.budget.spent + _LATE_BUDGET_SHARE * self.budget.total
        with suppress(_Stalled):
            self._sweep_all(passes.OPENING)
            while self._round():
                pass

    def _round(self) -> bool:
        before = grain = self.best.size.ops
        while grain > 1:
            grain = max(1, min(grain, self.best.size.ops) // 2)
            self._grain = grain
            self._sweep_all(passes.GRAINED, grain)
            if grain * 4 >= self.best.size.ops or grain == 1:
                self._sweep_all(passes.STRUCTURAL)
        return self.best.size.ops < before

    def _sweep_all(self, table: Iterable[Pass], grain: int = 1) -> None:
        for each in table:
            self._sweep(each, replace(self.context, grain=grain, cramped=self.oracle.needs_room(self.best)))

    def _sweep(self, moves_of: Pass, context: Context) -> None:
        moves, position = list(moves_of(self.best.program, context)), 0
        while position < len(moves):
            self.budget.check()
            if self._accepts(moves[position](), context.grain, moves_of.__name__):
                moves = list(moves_of(self.best.program, context))
            else:
                position += 1

    def _accepts(self, candidate: Program | None, grain: int, move: str) -> bool:
        if candidate is None or not candidate.outputs:
            return False
        new, old = size(candidate), self.best.size
        if new >= old or old.ops - new.ops < grain // 2 or (key := fingerprint(candidate)) in self.tried:
            return False
        self._stop_if_stalled(old.ops)
        evidence = self.oracle.judge(candidate, self.best)
        self.tried.add(key)
        if evidence is None:
            return False
        self.trials += 1
        if evidence.ratio and evidence.why and not evidence.holds:
            self._near_misses.add(key)
        if evidence.holds:
            self.history.append(Step(candidate, evidence, self.earlier_seconds + self.budget.spent, move))
        self.on_change(self, evidence.holds)
        if evidence.holds and 2 * new.ops <= self.history[self._checked].size.ops:
            # A fault of memory use is noisy in a fresh heap until the program is small, so it waits for the end.
            if not self.oracle.needs_room(self.best) and not self.oracle.recheck(self.best):
                self.oracle.distrust()
                self._back_up()
            self._checked = len(self.history) - 1
        return evidence.holds

    def _stop_if_stalled(self, ops: int) -> None:
        if self._mark is None:
            return
        late, (marked_ops, trials, seconds) = self.budget.spent > self._late, self._mark
        if ops <= (1 - (_LATE_PROGRESS if late else _PROGRESS)) * marked_ops or ops > marked_ops:
            self._mark = ops, self.trials, self.budget.spent
        elif (
            (late or (self._grain <= _FINE_GRAIN and ops > _FEW_OPS))
            and self.trials - trials >= _STALL_TRIALS
            and self.budget.spent - seconds >= _STALL_BUDGET_SHARE * self.budget.total
        ):
            raise _Stalled

    def _back_up(self) -> None:
        """To a larger program that passes a second opinion, going back further the more have failed."""
        self.history.pop()
        failures = 0
        with self.budget.at_most(self._spare_seconds()):
            while len(self.history) > 1 and not self.oracle.recheck(self.best):
                del self.history[max(1, len(self.history) - 1 - failures // 3) :]
                failures += 1
        self._checked = len(self.history) - 1
        self.on_change(self, True)
