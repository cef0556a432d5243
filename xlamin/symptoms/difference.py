"""Defines what is seen when two sides give different values."""

import math
from contextlib import suppress

from msgspec import Struct

from xlamin.symptoms.verdict import Seen


class Example(Struct, frozen=True):
    """Describes the worst element. A draft quotes its values only if the script's inputs are seeded."""

    output: int  # among those that the function computes, flattened
    index: tuple[int, ...]
    slow: str
    fast: str
    exact: str
    about: str = ""  # the output's type and line

    @property
    def relative_error(self) -> float | None:
        """Returns the relative error of the value under jit, or None if that is not a finite number."""
        with suppress(ValueError, ZeroDivisionError):
            error = abs(complex(self.slow) - complex(self.exact)) / abs(complex(self.exact))
            return error if math.isfinite(error) else None
        return None

    def words(self, baseline: str) -> str:
        element = f"element {list(self.index)} of " if self.index else ""
        values = f"{self.slow} under jit, {self.fast} {baseline}, and {self.exact} in float64"
        return f"{element}computed output {self.output} ({self.about}) is {values}"


class Difference(Seen, frozen=True, omit_defaults=True):
    differs: bool = False
    wrong: int = 0  # elements on which the reference sides with the baseline, beyond what rounding explains
    total: int = 0
    slow_error: float = 0.0  # the largest among the finite ones of the example's output
    fast_error: float = 0.0
    has_reference: bool = False
    processes: int = 1
    disputed: int = 0  # elements on which the sides differ
    non_finite: int = 0  # of the wrong ones
    rounding_can_make_it: bool = False  # other rounding makes some of those NaN or infinite too
    is_fragile: bool = False  # and so does the baseline, on inputs that are nudged in their last places
    undecided: int = 0  # disputed beyond rounding, with the reference on neither side
    unexplained: int = 0  # disputed beyond rounding, whichever side the reference takes
    lost: int = 0  # disputed, and NaN or infinite in the baseline
    lost_under_jit: int = 0
    example: Example | None = None
    is_slight: bool = False  # under 1%, but beyond the tolerance for its dtype and its ops
    cause: str = ""  # what in XLA makes it, where that was found

    @property
    def is_only_rounding(self) -> bool:
        """Returns whether other rounding accounts for all that differs, so that no cause is left to seek."""
        return not (self.wrong or self.undecided or self.unexplained or self.lost or self.lost_under_jit)
