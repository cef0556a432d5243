"""What the symptoms that compare two times share."""

import statistics
from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

from msgspec.structs import replace

from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab, Trial
from xlamin.measure.statistics import CONFIRMATION, Plan, exceeds
from xlamin.program.comparison import Comparison
from xlamin.symptoms.base import Bar, Evidence, Symptom

HIGHEST_BAR = 15.0  # beyond which a larger ratio convinces nobody more
_LOWEST_BAR = 1.5
_KEPT_SHARE = 0.6  # of the original's log ratio
_KEPT_GAP_SHARE = 0.015


class Timed(Symptom):
    timed = True
    least_gap: ClassVar[float]  # seconds; well above what any program costs
    ample_gap: ClassVar[float]

    @abstractmethod
    def _in_fresh_process(self, trial: Trial) -> tuple[float, float, dict[str, float]]:
        """The slow and the fast time as a maintainer would measure them, and any other figures."""

    @abstractmethod
    def time(self, trial: Trial, side: str) -> float:
        """The seconds of a side that has not been called yet."""

    def remaining(self, trial: Trial, side: str, reference: Evidence) -> float | None:
        seconds = self.time(trial, side)
        return None if trial.agreement(side).differing > Bar().differing else (seconds - reference.fast) / reference.gap

    def bar(self, original: Evidence) -> Bar:
        assert original.ratio
        ratio = min(HIGHEST_BAR, max(_LOWEST_BAR, original.ratio**_KEPT_SHARE))
        gap = max(min(self.ample_gap, original.gap / 3), _KEPT_GAP_SHARE * original.gap)
        differing = Bar().differing if original.figures.get("differing") else 0.0
        return Bar(ratio, gap, differing, degenerate=min(1.0, original.figures.get("degenerate", 0.0) + 0.02))

    def _test(
        self, sample: Callable[[], tuple[float, float]], bar: Bar, plan: Plan, threshold: float | None = None
    ) -> Evidence:
        samples: list[tuple[float, float]] = []

        def ratio() -> float:
            samples.append(sample())
            return max(samples[-1][0], 1e-9) / max(samples[-1][1], 1e-9)

        holds, estimate = exceeds(ratio, threshold or bar.ratio, plan)
        slow, fast = map(statistics.median, zip(*samples))
        wide = slow - fast >= max(bar.gap, self.least_gap)
        why = "" if wide or not holds else "the gap is too small to matter"
        high = min(estimate.high, 1e6)
        return Evidence(holds and wide, why, False, estimate.ratio, estimate.low, high, slow, fast, tuple(samples))

    def _unless_unfair(self, trial: Trial, evidence: Evidence, bar: Bar, *, on_other_inputs: bool = True) -> Evidence:
        """A ratio counts only if both sides give the same, ordinary numbers."""
        agreement = trial.agreement(on_other_inputs=on_other_inputs)
        evidence = replace(evidence, figures=evidence.figures | agreement._asdict())
        if agreement.differing > bar.differing:
            return replace(evidence, holds=False, why="the two sides give different values")
        if agreement.degenerate > bar.degenerate or agreement.degenerate == 1:
            return replace(evidence, holds=False, why="its results are NaN, infinite or subnormal")
        return evidence

    def _fair_in_fresh_process(self, trial: Trial, evidence: Evidence, bar: Bar) -> Evidence:
        return self._unless_unfair(trial, evidence, bar)

    def _confirm(self, lab: Lab, repro: Repro, bar: Bar, comparison: Comparison | None) -> Evidence:
        views: list[Evidence] = []

        def sample() -> tuple[float, float]:
            with lab.trial(repro, fresh=True) as trial:
                slow, fast, figures = self._in_fresh_process(trial)
                if not views:
                    views.append(self._fair_in_fresh_process(trial, Evidence(True, figures=figures), bar))
            return slow, fast

        evidence = self._test(sample, replace(bar, gap=bar.gap / 2), CONFIRMATION, threshold=Bar().ratio)
        kept = evidence.ratio is not None and evidence.ratio >= bar.ratio**0.8
        holds = evidence.holds and kept and views[0].holds
        return replace(evidence, holds=holds, why=views[0].why or evidence.why, figures=views[0].figures)
