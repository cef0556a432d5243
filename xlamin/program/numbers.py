"""Decides which numbers say nothing of the user's data, and picks stand-ins for the others."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

Number = int | float
Range = tuple[Number, Number]


def is_plain(number: Number | complex) -> bool:
    """Returns whether it is, of either sign, a whole number of one digit, a half, a power of ten, NaN or infinity."""
    if isinstance(number, complex):
        return is_plain(number.real) and is_plain(number.imag)
    if not math.isfinite(number) or abs(number) in (0.5, *range(10)):
        return True
    return _decimal(number).normalize().as_tuple().digits == (1,)


def is_round(number: Number) -> bool:
    """Returns whether it has at most one significant digit."""
    return len(_decimal(number).normalize().as_tuple().digits) <= 1


def _decimal(number: Number) -> Decimal:
    return Decimal(str(number))


def _beside(number: Number, direction: int) -> Number:
    """Returns the nearest number of one significant digit below it (-1) or above it (1). A plain number stays."""
    if is_plain(number):
        return type(number)(_decimal(number))
    exact = _decimal(number)
    nudged = exact + direction * abs(exact) / 10**25  # so that a round number moves too
    unit = Decimal(1).scaleb(nudged.adjusted())
    return type(number)(nudged.quantize(unit, ROUND_CEILING if direction > 0 else ROUND_FLOOR))


def rounded(low: Number, high: Number) -> Range:
    """Returns a range with round bounds, which gives neither of these away.

    It lies within them if it can keep half the width, and around them otherwise.
    """
    inner = _beside(low, 1), _beside(high, -1)
    if inner[1] - inner[0] >= (high - low) / 2:
        low, high = inner
    else:
        low, high = _beside(low, -1), _beside(high, 1)
    if isinstance(high, int) and high > max(low, 10):
        return low, high - 1  # a script spells the bound that is left out
    return low, high


def stand_in(number: Number) -> Number:
    """Returns a round number near this one. It is never 1 or -1, by which XLA would not trouble to multiply."""
    toward_zero = _beside(number, -1 if number > 0 else 1)
    return 2 * toward_zero if abs(toward_zero) == 1 else toward_zero
