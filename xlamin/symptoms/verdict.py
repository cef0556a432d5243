"""Defines what an observation is, and what can be concluded from it."""

import statistics
from dataclasses import dataclass
from typing import ClassVar, Generic, Self, TypeVar

import msgspec
from msgspec import Struct

from xlamin.measure.bench import DIFFERING_BY_ROUNDING, Agreement
from xlamin.measure.statistics import CONFIRMATION, SEARCH, Estimate
from xlamin.symptoms.effort import Effort

_QUOTED_ERROR = 0.025  # on each side


class Seen(Struct, frozen=True, omit_defaults=True):
    """Holds one observation. Each symptom adds its own fields."""

    @property
    def ratio(self) -> float | None:
        """Returns the suspect's cost over the baseline's, or None for a symptom that has no size."""
        return None

    @property
    def never_returns(self) -> bool:
        return False

    def as_share_of_whole(self, share: float, cost: float) -> Self:
        """Returns what a whole function of this cost would show, if this share of it were as this part is."""
        return self


class Gap(Seen, frozen=True, omit_defaults=True):
    """Holds the costs of two sides, such as their seconds."""

    samples: tuple[tuple[float, float], ...] = ()  # each a cost of the suspect and one of the baseline
    effort: Effort = Effort.QUICK
    differing: float = 0.0
    degenerate: float = 0.0
    page_faults: tuple[float, float] = (0.0, 0.0)  # of a call of each side
    maps_afresh: bool = False

    @classmethod
    def of_symptom(cls, *, stays: bool) -> "Gap":
        """Returns the costs for a symptom that has no size."""
        return cls(((1.0, float(stays)),))

    @property
    def has_same_values(self) -> bool:
        return self.differing <= DIFFERING_BY_ROUNDING

    @property
    def ratios(self) -> list[float]:
        return [max(slow, 1e-9) / max(fast, 1e-9) for slow, fast in self.samples]

    @property
    def estimate(self) -> Estimate:
        """Returns the ratio with its 95% interval."""
        return (CONFIRMATION if self.effort is Effort.FINAL else SEARCH).estimator(self.ratios, _QUOTED_ERROR)

    @property
    def ratio(self) -> float | None:
        return self.estimate.ratio if self.samples else None

    @property
    def slow(self) -> float:
        return statistics.median(slow for slow, _ in self.samples)

    @property
    def fast(self) -> float:
        return statistics.median(fast for _, fast in self.samples)

    @property
    def gap(self) -> float:
        return self.slow - self.fast

    def as_share_of_whole(self, share: float, cost: float) -> Self:
        cost = cost or self.slow / share
        return msgspec.structs.replace(self, samples=((cost, cost * (1 - share * self.gap / self.slow)),))

    def with_agreement(self, agreement: Agreement) -> Self:
        return msgspec.structs.replace(self, **agreement._asdict())


S = TypeVar("S", bound=Seen)


@dataclass(frozen=True)
class Holds(Generic[S]):
    seen: S
    has_room: bool = True  # False so near the threshold that further moves would fail for that alone

    why: ClassVar[str] = "it holds"


@dataclass(frozen=True)
class Rejected(Generic[S]):
    why: str
    seen: S | None = None
    is_absent: bool = True  # False if something is wrong with the program, though not what was asked for
    shortfall: float = 0.0  # if over 1: it might hold with arrays that are larger by this factor


@dataclass(frozen=True)
class Unsure(Generic[S]):
    """Says that it was too close to call, out of time, or not measurable.

    The question may be asked again, and this answer is never stored as a no.
    """

    why: str
    seen: S | None = None


Verdict = Holds[S] | Rejected[S] | Unsure[S]
