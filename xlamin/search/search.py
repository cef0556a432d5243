"""Searches for a smaller Program with the same fault.

It knows neither the symptom nor the baseline: only passes, sizes and verdicts.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple, Protocol

from xlamin import policy
from xlamin.explore.notes import errors_noted
from xlamin.measure.budget import Budget
from xlamin.measure.statistics import share_of_attempt
from xlamin.program.graph import Program
from xlamin.program.promises import with_true_promises
from xlamin.program.size import fingerprint, is_too_large, size
from xlamin.search.history import History, Step
from xlamin.search.passes.base import Context, Move, Pass, Passes
from xlamin.search.passes.enlarge import enlarged
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Holds, Rejected, Seen, Unsure, Verdict

# A phase has stalled when it has not cut the ops by a tenth in so many trials, and in the first of these shares of the
# budget. A large program gets three trials for each op, up to the second share.
_STALL_TRIALS, _STALL_BUDGET_SHARES, _PROGRESS = 20, (1 / 60, 1 / 25), 0.1
_REVIVED, _MOST_FAILED_REVIVALS = 1.05, 3  # a revival must raise the ratio by this factor, or soon none is tried
_CHECKED_EVERY = 4  # a fresh process is asked whenever the ops have fallen by this factor
_COARSE, _FINE = 4, 32  # the most parts that a coarse grain makes, and the fewest that a fine one does


class Check(Protocol):
    def admits(self, program: Program) -> bool:
        """Returns False if it is clear without a trial that the program cannot have the user's fault."""

    def __call__(
        self, program: Program, effort: Effort, best: Seen | None = None, error_share: float = 1.0
    ) -> Verdict[Any]: ...


class Candidate(NamedTuple):
    """Holds a program to try, and the measurement that its symptom must be about as strong as, if any."""

    program: Program
    best: Seen | None


class Foresight(Protocol):
    count: int

    def foresee(self, candidates: Sequence[Candidate]) -> None:
        """Announces the candidates that will be asked about next, in this order, unless one of them holds."""


def search(
    history: History,
    passes: Passes,
    context: Context,
    check: Check,
    budget: Budget,
    ahead: Foresight | None = None,
    laxer: Sequence[Check] = (),
    shortcut: Callable[[], None] = lambda: None,
    *,
    stays_strict: bool = False,
) -> None:
    """Extends the history to a fixpoint of the passes, until it stalls, or for as long as the budget lasts.

    While the result is too large to read, or holds the user's data, the next of `laxer` takes the place of `check`.
    If it `stays_strict`, they serve only to get near a screenful of ops, and a cut to fewer must pass `check`.
    `shortcut` is called once the inputs are seeded, and may add a step that a fresh process has confirmed.
    """
    with budget.at_most(budget.left):
        _Search(history, passes, context, check, budget, ahead, list(laxer), check if stays_strict else None).run(
            shortcut
        )


def choose(history: History, check: Check, budget: Budget) -> Verdict[Any]:
    """Cuts the history back to the smallest program that holds at FINAL. If none does, the history stays."""
    position, stride = len(history.steps) - 1, 1
    with budget.at_most(budget.left):
        while True:
            history.finals += 1
            step = history.steps[position]
            verdict = check(step.program, Effort.FINAL, error_share=share_of_attempt(history.finals))
            if isinstance(verdict, Holds):
                history.cut_back(position + 1)
            if isinstance(verdict, Holds) or position == 0:
                return verdict
            position, stride = max(0, position - stride), 2 * stride
    return Unsure("the budget ran out before it was confirmed")


class _Stalled(Exception):
    pass


@dataclass
class _Search:
    history: History
    passes: Passes
    context: Context
    check: Check
    budget: Budget
    ahead: Foresight | None
    laxer: list[Check]
    for_few_ops: Check | None  # which does not give way to a laxer one
    checked: int = 1  # how many steps of the history a fresh process stands behind
    is_wary: bool = False  # a fresh process has disagreed once, so it is asked about each acceptance
    failed_revivals: int = 0
    mark: tuple[int, int, float] = (0, 0, 0.0)  # ops, trials and seconds at the last progress

    @property
    def ops(self) -> int:
        return self.history.best.size.ops

    def run(self, shortcut: Callable[[], None]) -> None:
        self._sweep_all(self.passes.opening[:1])
        seeded = len(self.history.steps)
        shortcut()
        if len(self.history.steps) > seeded:
            self.checked = len(self.history.steps)
        self._sweep_all(self.passes.opening[1:])
        while True:
            ops = self.ops
            self._descend()
            while self._may_shrink_much and (self._relaxed() or self.ops < (1 - _PROGRESS) * ops):
                ops = self.ops
                with self._until_stalled():
                    self._sweep_all(self.passes.sharpening)
                self._descend()
            self._polish()
            if self.history.best.size.real_inputs and self._relaxed():
                self._polish()
            if self._second_opinion():
                return

    @property
    def _may_shrink_much(self) -> bool:
        has_arrived = self.for_few_ops and self.ops <= policy.SCREEN_OPS
        return is_too_large(self.history.best.program) and not has_arrived

    def _relaxed(self) -> bool:
        if not self.laxer:
            return False
        self.check = self.laxer.pop(0)
        self.history.rejected.clear()
        return True

    def _polish(self) -> None:
        with self._until_stalled():
            ops = self.ops
            self._sweep_all(self.passes.polish)
            if self.ops < ops:  # a dropped axis can leave ops that do nothing
                self._sweep_all(self.passes.grained)

    def _descend(self) -> None:
        with self._until_stalled():
            before = None
            while before != self.ops:
                before = self.ops
                for grain in self._grains():
                    if self.laxer and grain * _FINE < self.ops:
                        return  # a lower bar will cut more, and sooner, than so many small steps
                    self._sweep_all(self.passes.grained, grain)
                    if grain * _COARSE >= self.ops or grain == 1:
                        self._sweep_all(self.passes.structural)

    def _grains(self) -> Iterator[int]:
        """Yields how many ops a move should remove, halving from half the program down to one op."""
        grain = max(2, self.ops)
        while grain > 1:
            yield (grain := max(1, min(grain, self.ops) // 2))

    def _sweep_all(self, table: Iterable[Pass], grain: int = 1) -> None:
        context = replace(self.context, grain=grain)
        for each in table:
            best, position = None, 0
            while True:
                if self.history.best is not best:
                    best = self.history.best
                    built = []
                    with errors_noted(self.history.errors, f"The move {each.__name__}"):
                        moves = each(best.program, context)
                        built = [cache(partial(self._candidate, move, grain, each.__name__)) for move in moves]
                if position >= len(built):
                    break
                if self.ahead:
                    coming = (asked for build in built[position:] if (asked := build()))
                    self.ahead.foresee(list(islice(coming, self.ahead.count)))
                asked = built[position]()
                built[position].cache_clear()  # a large program's candidates would fill the memory
                if not (asked and self._accepts(asked, each.__name__)):
                    position += 1

    def _candidate(self, move: Move, grain: int, name: str) -> Candidate | None:
        """Makes the move, and returns its candidate if that is worth a trial."""
        self.budget.check()
        with errors_noted(self.history.errors, f"The move {name}"):
            return self._if_smaller(move(), grain)
        return None

    def _if_smaller(self, candidate: Program | None, grain: int) -> Candidate | None:
        history = self.history
        if candidate is None or not candidate.outputs:
            return None
        candidate = with_true_promises(candidate, history.best.program)
        new, old = size(candidate), history.best.size
        if new >= old or old.ops - new.ops < grain // 2 or not self.check.admits(candidate):
            return None
        if fingerprint(candidate) in history.rejected:
            return None
        # Fewer ops, or less of the user's data, is worth some of the symptom's strength. Nothing else is.
        anchor = None if new.essence < old.essence else next(s for s in history.steps if s.size.essence == old.essence)
        return Candidate(candidate, anchor.seen if anchor else None)

    def _accepts(self, asked: Candidate, move: str) -> bool:
        history, candidate = self.history, asked.program
        if (key := fingerprint(candidate)) in history.rejected:  # since it was foreseen
            return False
        self._stop_if_stalled()
        new, old = size(candidate), history.best.size
        check = (new.ops <= min(old.ops - 1, policy.SCREEN_OPS) and self.for_few_ops) or self.check
        verdict: Verdict[Any] = Rejected("xlamin failed on it")
        with errors_noted(history.errors, f"A trial of the move {move}"):
            verdict = check(candidate, Effort.QUICK, asked.best)
        history.trials += 1
        if asked.best and new.trips < old.trips and isinstance(verdict, Holds) and not verdict.has_room:
            verdict = Rejected("fewer trips would leave no room for other moves", verdict.seen)
        shortfall = verdict.shortfall if isinstance(verdict, Rejected) else 0.0
        grown = enlarged(candidate, shortfall, self.context.most_bytes) if shortfall > 1 else None
        if grown and new.ops < old.ops:
            candidate, verdict = grown, check(grown, Effort.QUICK)
        if isinstance(verdict, Rejected):
            history.rejected.add(key)
        if isinstance(verdict, Holds):
            history.steps.append(Step(candidate, verdict.seen, history.earlier_seconds + self.budget.spent, move))
        history.on_change(isinstance(verdict, Holds))
        if not isinstance(verdict, Holds):
            return False
        if new.ops < old.ops and not verdict.has_room:
            self._revive()
        is_due = _CHECKED_EVERY * new.ops <= history.steps[self.checked - 1].size.ops
        return self._second_opinion() if is_due or self.is_wary else True

    def _revive(self) -> None:
        """Tries to bring back a symptom that has faded with the ops, by moves that add none, such as larger arrays."""
        history = self.history
        for grow in self.passes.revivals:
            while self.failed_revivals < _MOST_FAILED_REVIVALS and (grown := grow(history.best.program, self.context)):
                verdict = self.check(grown, Effort.QUICK)
                history.trials += 1
                if not isinstance(verdict, Holds) or verdict.seen.ratio < _REVIVED * (history.best.seen.ratio or 0):
                    self.failed_revivals += 1
                    break
                seconds = history.earlier_seconds + self.budget.spent
                history.steps.append(Step(grown, verdict.seen, seconds, grow.__name__))
                history.on_change(True)
                if verdict.has_room:
                    return

    def _second_opinion(self) -> bool:
        """Returns whether the best program holds at FRESH. If not, bisection finds an earlier one that does."""
        history = self.history
        known_bad = tried = len(history.steps)
        while self.checked < tried:
            program = history.steps[tried - 1].program
            if isinstance(verdict := self.check(program, Effort.FRESH), Holds):
                self.checked = tried
            else:
                known_bad = tried
                history.rejected.update([fingerprint(program)] if isinstance(verdict, Rejected) else [])
            tried = (self.checked + known_bad) // 2
        if self.checked == len(history.steps):
            return True
        history.cut_back(self.checked)
        self.is_wary = True
        return False

    @contextmanager
    def _until_stalled(self) -> Iterator[None]:
        self.mark = self.ops, self.history.trials, self.budget.spent
        with suppress(_Stalled):
            yield
        self.mark = 0, 0, 0.0

    def _stop_if_stalled(self) -> None:
        ops, trials, seconds = self.mark
        if not ops:
            return
        tried, share = self.history.trials - trials, (self.budget.spent - seconds) / self.budget.total
        least_share, most_share = _STALL_BUDGET_SHARES
        if not (1 - _PROGRESS) * ops < self.ops <= ops:
            self.mark = self.ops, self.history.trials, self.budget.spent
        elif tried >= _STALL_TRIALS and share >= (least_share if tried >= 3 * self.ops else most_share):
            raise _Stalled
