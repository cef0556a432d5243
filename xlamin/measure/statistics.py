"""Tests ratios of times sequentially, with no JAX and no clock. docs/contributors/method.md has the error rates."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

OVERWHELMING = 3.0  # times the threshold: no burst of load makes such a ratio twice
_LEAST_SPREAD = 0.07  # of a log ratio: a few samples that agree by luck must not look certain
_LEAST_PROCESS_SPREAD = 0.04


class Estimate(NamedTuple):
    ratio: float
    low: float
    high: float


def within_process(ratios: Sequence[float], error: float) -> Estimate:
    """Estimates the ratio from the median and its deviations, which a burst of load barely moves.

    Each bound errs at the rate `error`.
    """
    logs = [math.log(ratio) for ratio in ratios]
    centre = statistics.median(logs)
    deviations = sorted(abs(each - centre) for each in logs)
    spread = max(_LEAST_SPREAD, 1.48 * deviations[min(len(logs) - 1, (len(logs) + 1) // 2)])
    return _around(centre, statistics.NormalDist().inv_cdf(1 - error) * 1.25 * spread / math.sqrt(len(logs)))


def across_processes(ratios: Sequence[float], error: float) -> Estimate:
    """Estimates the ratio with Student's interval.

    Each process counts as one sample, because noise is correlated within a process.
    """
    from scipy.special import stdtrit  # slow to import, and `check` never gets here

    logs = [math.log(ratio) for ratio in ratios]
    if len(logs) < 2:
        return Estimate(ratios[0], 0.0, math.inf)
    spread = max(_LEAST_PROCESS_SPREAD, float(np.std(logs, ddof=1)))
    return _around(statistics.fmean(logs), float(stdtrit(len(logs) - 1, 1 - error)) * spread / math.sqrt(len(logs)))


def _around(centre: float, margin: float) -> Estimate:
    return Estimate(math.exp(centre), math.exp(centre - margin), math.exp(min(centre + margin, 50)))


@dataclass(frozen=True)
class Plan:
    estimator: Callable[[Sequence[float], float], Estimate]
    error: float
    least: int  # samples before a yes
    most: int
    hopeless: float  # an estimate this far below the threshold is a no, on however few samples
    slack: float = 1.0  # a bound may cross the threshold by this factor, if the estimate itself does not

    def with_share(self, share: float) -> "Plan":
        """Returns the plan with this share of its error rate.

        Tests whose shares add up to 1 err no more often together than one would alone.
        """
        return replace(self, error=self.error * share)

    def exceeds(self, ratios: Sequence[float], threshold: float) -> bool | None:
        """Returns whether the ratio is above the threshold, or None if these samples do not tell."""
        estimate, enough = self.estimator(ratios, self.error), len(ratios) >= self.least
        if min(ratios) > OVERWHELMING * threshold and len(ratios) >= self.least - 1 and estimate.low > 1:
            return True
        if enough and estimate.low >= self.slack * threshold and estimate.ratio >= threshold:
            return True
        if enough and self.slack * estimate.high < threshold and estimate.ratio < threshold:
            return False
        if estimate.ratio < self.hopeless * threshold:
            return False
        return None

    def needs_more(self, ratios: Sequence[float], threshold: float) -> bool:
        return not ratios or (len(ratios) < self.most and self.exceeds(ratios, threshold) is None)


SEARCH = Plan(within_process, error=0.2, least=2, most=5, hopeless=0.92)
TRIAGE = Plan(within_process, error=0.1, least=3, most=40, hopeless=0.8, slack=0.88)
CONFIRMATION = Plan(across_processes, error=0.025, least=3, most=9, hopeless=0.7)


def share_of_attempt(number: int) -> float:
    """Returns the share of the error rate that an attempt may use. The first is number 1.

    The shares are 1/2, 1/6, 1/12 and so on, which never add up to more than 1, however many attempts are made.
    """
    return 1 / (number * (number + 1))
