"""What an observation is, how hard it was looked for, and what can be concluded from it."""

from dataclasses import dataclass
from enum import Enum
from typing import Generic, Self, TypeVar

from msgspec import Struct


class Effort(Enum):
    QUICK = "quick"  # the warm worker
    FRESH = "fresh"  # one new process
    FINAL = "final"  # the rendered repro.py, in several default processes


class Seen(Struct, frozen=True, omit_defaults=True):
    """One observation. Each symptom adds its own fields."""

    @property
    def ratio(self) -> float | None:
        """The suspect's cost over the baseline's, for a symptom that has a size."""
        return None

    def within(self, whole: Self) -> Self:
        """What the whole function would show, if the fault of this part of it were its only one."""
        return self


S = TypeVar("S", bound=Seen)


@dataclass(frozen=True)
class Holds(Generic[S]):
    seen: S
    has_room: bool = True  # False so near the threshold that further moves would fail for that alone


@dataclass(frozen=True)
class Rejected(Generic[S]):
    why: str
    seen: S | None = None
    is_absent: bool = True  # False if something is wrong with the program, though not what was asked for
    shortfall: float = 0.0  # if over 1: it might hold with arrays that are larger by this factor


@dataclass(frozen=True)
class Unsure(Generic[S]):
    """Too close, out of time, or not measurable. It may be asked again, and is never stored as a no."""

    why: str
    seen: S | None = None


Verdict = Holds[S] | Rejected[S] | Unsure[S]
