"""Sets the baselines against one program, a whole function or a cut of it, and says which of them win."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from xlamin import policy
from xlamin.baselines.base import Baseline
from xlamin.explore.evidence import Result
from xlamin.explore.examination import Examination
from xlamin.explore.explorer import Explorer
from xlamin.explore.screening import screened
from xlamin.measure.budget import OutOfTime
from xlamin.measure.first_run import FirstRun
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.verdict import Holds

_SPAN = {True: f"in this run or in {policy.TYPICAL_CALLS:,} calls", False: "in a run"}


@dataclass
class Contest:
    examination: Examination
    criterion: GapCriterion
    replaced: tuple[int, ...] = ()  # the ids of the inputs that could be donated
    left: float = 1.0  # of the program's cost, after the faults found so far

    @cached_property
    def explorer(self) -> Explorer:
        return self.examination.explorer(self.criterion)

    @property
    def _run_left(self) -> FirstRun:
        """Returns the run with the time that a further form must beat."""
        run = self.examination.run
        return replace(run, seconds=run.seconds * self.left)

    @property
    def seconds(self) -> float:
        """Returns how long further forms are worth trying, after the first of each kind."""
        examination = self.examination
        if examination.is_explained:
            return 0.0
        return self.criterion.seconds_to_explore(examination.run, examination.variant.calls)

    def candidates(self, kinds: Iterable[Baseline]) -> list[Iterator[Baseline]]:
        examination = self.examination
        clues = self.criterion.clues(examination.bench, examination.run, examination.suspect)
        each_kind = examination.candidates(kinds, replace(clues, replaced=self.replaced))
        return [filter(self.could_win, kind) for kind in each_kind]

    def could_win(self, baseline: Baseline) -> bool:
        examination, criterion = self.examination, self.criterion
        bench, program = examination.bench, examination.program
        if criterion.is_paid_in_each_call and not baseline.can_be_timed(bench, program):
            return False
        return bool(examination.baseline) or criterion.could_lose_to(baseline, bench, self._run_left, program)

    def gains(self, result: Result) -> bool:
        return result.left < 1 / self.criterion.floor

    def gaining(self, results: Iterable[Result]) -> list[Result]:
        """Returns the results that gain and are XLA's matter, the best first."""
        found = (each for each in results if self.gains(each) and each.baseline.is_xlas_matter)
        return sorted(found, key=lambda each: each.left)

    def screened(
        self, kinds: Iterable[Iterable[Baseline]], seconds: float, *, stops_at_a_clear_win: bool = False
    ) -> list[Result]:
        """Measures the first candidate of each kind, and further ones until a narrow one removes most of the cost."""
        results, examination = [], self.examination
        worth = math.inf if examination.baseline else self.criterion.worth(self._run_left, examination.variant.calls)

        def holds(result: Result, most_left: float) -> bool:
            return result.left < most_left and isinstance(self.explorer.verdict(result, self.criterion), Holds)

        def is_enough(result: Result) -> bool:
            return result.baseline.is_narrow and holds(result, 1 - policy.CURES)

        with suppress(OutOfTime):  # what has won by then still counts
            for result in screened(self.explorer, kinds, seconds, is_enough):
                if result.baseline.parts[1:] and self.gains(result):
                    result = self.explorer.fewest(result.baseline.parts, self.gains) or result
                results.append(result)
                if stops_at_a_clear_win and holds(result, 1 / policy.CLEAR_RATIO):
                    break
                if (spent := sum(each.seconds for each in results)) > worth:
                    span = _SPAN[self.criterion.is_paid_in_each_call]
                    forms = f"{len(results)} other forms" if results[1:] else "one other form"
                    examination.notes.leads.append(
                        f"For the symptom {self.criterion.name}, trying {forms} took {spent:.0f} s, "
                        f"which is more than it costs {span}, so no more were tried."
                    )
                    break
        return results

    def winners(self, results: list[Result], *, is_backed: bool = False, is_clear: bool = False) -> Iterator[Result]:
        """Yields the best result that holds. If that is XLA's matter, the best that is the user's to fix follows.

        A form that `is_clear` on a cut need only be worth reporting in the whole.
        """
        examination, best = self.examination, list[Result]()
        for result in sorted(results, key=lambda each: each.left):
            baseline = result.baseline
            criterion = self.criterion if is_clear else self.criterion.against(baseline)
            is_outdone = any(each.baseline.is_xlas_matter <= baseline.is_xlas_matter for each in best)
            verdict = self.explorer.verdict(result, criterion, measures_again=not is_outdone, is_backed=is_backed)
            examination.notes.add(criterion, baseline, verdict)
            if isinstance(verdict, Holds) and not is_outdone:
                best.append(self.explorer.result(baseline))
        if best:
            placed = (each.baseline for each in self.gaining(results) if each.baseline.at)
            examination.cures += (each for each in placed if "recomputed" in each.undoes)
        yield from best
        examination.bench.budget.check()

    def plainest(self, best: Result, gaining: list[Result], *, is_backed: bool = False) -> Result | None:
        """Returns the plainest form that holds, of those that remove most of what the best one does."""
        near = (each for each in gaining if 1 - each.left >= policy.CURES * (1 - best.left))
        for result in sorted(near, key=lambda each: (not each.baseline.is_xlas_matter, each.baseline.plainness)):
            criterion = self.criterion.against(result.baseline)
            if isinstance(self.explorer.verdict(result, criterion, is_backed=is_backed), Holds):
                return self.explorer.result(result.baseline)
        return None
