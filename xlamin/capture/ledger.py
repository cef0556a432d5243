"""Keeps, for `compare`, what shows whether two runs made the same calls: the gist of their data, and a late call.

Both runs note the calls with the same numbers, so the choice never depends on the clock.
"""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from msgspec.structs import replace

from xlamin import compat
from xlamin.capture.recording import CaptureFolder, Gist, Variant

_ALL_UP_TO, _NOTED_IN_AN_OCTAVE = 128, 16
_MOST_WEIGHTED = 1 << 16  # elements


def is_noted(number: int) -> bool:
    """Returns whether a function's call of this number is noted: each at first, and then ever fewer."""
    return number <= _ALL_UP_TO or number % (2 ** (number.bit_length() - 1) // _NOTED_IN_AN_OCTAVE) == 0


def gists(arrays: Sequence[Any], carried: set[int]) -> dict[int, Gist]:
    """Returns those of a call's arrays by their places. One that the function itself returned needs none."""
    return {place: _gist(array) for place, array in enumerate(arrays) if place not in carried}


def _gist(array: Any) -> Gist:
    values = np.asarray(compat.plain(array))
    values = np.abs(values) + values.real if values.dtype.kind == "c" else values
    with np.errstate(all="ignore"):
        total = values.sum(dtype=float) if values.dtype.kind in "biuf" else values.astype(float).sum()
        sample = np.nan_to_num(
            values.reshape(-1)[:: 1 + values.size // _MOST_WEIGHTED].astype(float), posinf=1, neginf=-1
        )
        weighted = np.sum(sample * np.cos(np.arange(sample.size)))  # so that another order shows
        scale = np.abs(sample).mean() * np.sqrt(values.size) if sample.size else 0.0
    return Gist(f"{jax.typeof(array).dtype}{list(np.shape(array))}", *np.nan_to_num([total, weighted, scale]).tolist())


def keep_as_late(folder: CaptureFolder, variant: Variant, arrays: Sequence[Any]) -> None:
    """Stores the arrays of the variant's 2nd, 4th, 16th, 64th call and so on, each in place of the last."""
    number = variant.calls + 1
    if number == 2 or (number > 2 and number.bit_count() == 1 and number.bit_length() % 2):
        placed = (each for each in folder.program(variant).inputs if each.var.id < len(variant.positions))
        variant.late = [
            replace(folder.store.input(each.var, each.name, values), donated=each.donated, sharding=each.sharding)
            for each in placed
            if not each.captured
            for values in [np.asarray(compat.plain(arrays[variant.positions[each.var.id]]), each.var.type.numpy)]
        ]
