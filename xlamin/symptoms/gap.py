"""Holds what is shared by the symptoms that compare two costs."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from xlamin import policy
from xlamin.baselines.base import Baseline, Clues
from xlamin.measure.bench import DIFFERING_BY_ROUNDING, Bench, Trial
from xlamin.measure.first_run import FirstRun
from xlamin.measure.marks import Mark
from xlamin.measure.statistics import CONFIRMATION, SEARCH, TRIAGE, Plan
from xlamin.policy import WORTH_REPORTING
from xlamin.program.graph import Program, Source
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.equality import differs_only_by_rounding
from xlamin.symptoms.verdict import Gap, Holds, Rejected, Seen, Unsure, Verdict

# A smaller program keeps this share of the original's ratio above 1, within these bounds. The lower leaves room for
# noise above WORTH_REPORTING, and beyond the higher a larger ratio convinces nobody more.
_KEPT_EXCESS, _LOWEST_FLOOR, _HIGHEST_FLOOR = 1 / 3, 1.5, 15.0
_WELL_ABOVE_CLEAR, _CLEAR_FLOOR = 5.25, 3.4  # the second leaves room for noise above CLEAR_RATIO
_LEAST_LAX_SHARE, _LAXER_SHARES = 0.65, (0.5, 0.25)  # of the floor's excess over 1
_SECOND_OPINION_POWER = 0.8  # of the floor: the search picks lucky samples, so a second look reads lower
_KEPT_OF_BEST = 0.9
_ROOMY_RATIO, _ROOMY_GAP = 1.25, 2.0  # times the least that is asked
_MORE_DEGENERATE = 0.02  # NaNs and subnormals have timings of their own


@dataclass(frozen=True)
class GapCriterion(Criterion[Gap]):
    floor: float = WORTH_REPORTING
    least_gap: float = 0.0
    most_differing: float = DIFFERING_BY_ROUNDING
    most_degenerate: float = 1.0
    repeats: float = 1.0  # how often a call of the user's function does the work of this cut of it
    is_searching: bool = False
    excuses_rounding: bool = False  # in the user's function, where a reference can show that it is no more than that

    seen: ClassVar[type[Seen]] = Gap
    needs_clock = True
    ample_gap: ClassVar[float]  # well above what any program costs
    ratios_key: ClassVar[str]  # under which `check --json` lists its ratios

    @abstractmethod
    def why_ordinary(self, bench: Bench, run: FirstRun) -> str | None:
        """Returns why no baseline is worth trying on a program with this first run, if that is so."""

    @abstractmethod
    def known(self, run: FirstRun) -> Gap:
        """Returns the suspect's cost, as its first run shows it."""

    @abstractmethod
    def line(self, run: FirstRun, program: Program, baseline: Baseline) -> Source | None:
        """Returns the user's line that is most at fault."""

    def blame(self, run: FirstRun, program: Program, seen: Gap) -> tuple[Sequence[Mark], tuple[int, ...]]:
        """Returns what is seen of the op that is surely at fault, if there is one, and the ids of it and its copies."""
        return (), ()

    def is_noticeable(self, bench: Bench, run: FirstRun) -> bool:
        """Returns whether a cost that is ordinary would still be worth saving, if a way were at hand."""
        return False

    def clues(self, bench: Bench, run: FirstRun, program: Program) -> Clues:
        return Clues(backend=bench.setup.backend, gathering=run.gathering)

    def could_lose_to(self, baseline: Baseline, bench: Bench, run: FirstRun, program: Program) -> bool:
        """Returns False where the baseline's own overhead rules its win out."""
        return True

    def seconds_to_explore(self, run: FirstRun, calls: int) -> float:
        """Returns how long further forms are worth trying, after the first of each kind."""
        return policy.EXPLORING_SECONDS[1]

    def worth(self, run: FirstRun, calls: int) -> float:
        """Returns the seconds after which no other form of the whole function is tried, as they could not pay."""
        return float("inf")

    def on(self, bench: Bench) -> Self:
        """Returns it with the least gap that can be told on this bench."""
        return self

    def against(self, baseline: Baseline) -> Self:
        """Returns it with the ratio that this baseline must gain, for that to be worth reporting."""
        return replace(self, floor=max(self.floor, baseline.least_ratios.get(self.name, 1)))

    def for_cures(self, seen: Gap) -> Self:
        return replace(
            self, floor=1 / (1 - policy.HELPS * seen.gap / seen.slow), is_searching=True, excuses_rounding=True
        )

    def seconds_lost(self, seen: Gap) -> float:
        return seen.gap if self.needs_clock else 0.0

    def keeping(self, original: Gap) -> Self:
        ratio = min(original.ratios)  # triage stops on its first lucky samples
        return replace(
            self,
            floor=min(_HIGHEST_FLOOR, max(_LOWEST_FLOOR, 1 + _KEPT_EXCESS * (ratio - 1))),
            least_gap=max(self.least_gap, min(self.ample_gap, original.gap / 3)),
            most_differing=DIFFERING_BY_ROUNDING if original.differing else 0.0,
            most_degenerate=original.degenerate + _MORE_DEGENERATE,
            is_searching=True,
        )

    def kept_clear(self, original: Gap) -> Self:
        if not self.is_paid_in_each_call or original.maps_afresh or (original.ratio or 0) < _WELL_ABOVE_CLEAR:
            return self
        return replace(self, floor=max(self.floor, _CLEAR_FLOOR), stays_strict=True)

    def laxer(self) -> Sequence[Self]:
        """Returns this criterion with ever lower floors, for a search to fall back on.

        A diffuse slowdown gains a little from each op, so it has a small form only at a lower ratio.
        """
        shares = (_LEAST_LAX_SHARE,) if self.stays_strict else _LAXER_SHARES
        floors = (max(_LOWEST_FLOOR, 1 + share * (self.floor - 1)) for share in shares if self.needs_clock)
        return [replace(self, floor=floor) for floor in dict.fromkeys(floors) if floor < self.floor]

    def plan(self, effort: Effort) -> Plan:
        plan = CONFIRMATION if effort is Effort.FINAL else SEARCH if self.is_searching else TRIAGE
        return plan.with_share(self.error_share)

    def threshold(self, effort: Effort) -> float:
        second_opinion = max(WORTH_REPORTING, self.floor**_SECOND_OPINION_POWER if self.is_searching else self.floor)
        return {Effort.QUICK: self.floor, Effort.FRESH: second_opinion, Effort.FINAL: WORTH_REPORTING}[effort]

    def exceeds(self, seen: Gap) -> bool | None:
        """Returns whether the ratio is above the threshold, or None if the samples do not tell."""
        return self.plan(seen.effort).exceeds(seen.ratios, self.threshold(seen.effort))

    def sampled(self, sample: Callable[[], tuple[float, float]], effort: Effort) -> Gap:
        """Takes samples until they tell whether the ratio is above the threshold, or the plan allows no more."""
        seen = Gap(effort=effort)
        while self.plan(effort).needs_more(seen.ratios, self.threshold(effort)):
            seen = Gap((*seen.samples, sample()), effort)
        return seen

    def with_values(self, trial: Trial, side: str, seen: Gap) -> Gap:
        """Adds how far the side's values agree with the suspect's, unless it has lost anyway."""
        if self.exceeds(seen) is False:
            return seen
        found = trial.agreement("slow", side, on_other_inputs=seen.effort is not Effort.QUICK)
        is_open = self.excuses_rounding and not found.is_same and trial.worker_of(side) is trial.own
        # Without other inputs, the sides may agree: then the difference lies in those, and stands.
        if is_open and not trial.agreement("slow", side).is_same and differs_only_by_rounding(trial, side):
            found = found._replace(differing=DIFFERING_BY_ROUNDING)
        return seen.with_agreement(found)

    def judge(self, seen: Gap, best: Gap | None) -> Verdict[Gap]:
        ratio, exceeds, is_quick = seen.ratio or 0.0, self.exceeds(seen), seen.effort is Effort.QUICK
        if exceeds is None:
            return Unsure(f"{ratio:.2f}x, too close to call on so busy a machine", seen)
        if not exceeds:
            return Rejected(f"{ratio:.2f}x", seen)
        if seen.differing > self.most_differing:
            return Unsure(f"{ratio:.2f}x, but the two sides give different values", seen)
        if seen.degenerate > self.most_degenerate or seen.degenerate == 1:
            return Rejected(f"{ratio:.2f}x, but its results are NaN, infinite or subnormal", seen)
        if seen.gap < self.least_gap * (1 if is_quick else 0.5):
            return Rejected(f"{ratio:.2f}x, but the gap is too small to matter", seen, shortfall=self._shortfall(seen))
        if best and ratio < min(_HIGHEST_FLOOR, _KEPT_OF_BEST * (best.ratio or 0.0)):
            return Rejected(f"{ratio:.2f}x, which is weaker than before", seen)
        return Holds(seen, ratio > _ROOMY_RATIO * self.floor and seen.gap > _ROOMY_GAP * self.least_gap)

    def _shortfall(self, seen: Gap) -> float:
        """Returns by what factor larger arrays would give enough of a gap. They do little for a compilation."""
        return 0.0 if self.needs_first_compilation or seen.gap <= 0 else _ROOMY_GAP * self.least_gap / seen.gap

    def describe(self, seen: Gap, baseline: Baseline) -> str:
        return f"{self.headline(seen, baseline)} ({self.amount(seen.slow)} against {self.amount(seen.fast)})"
