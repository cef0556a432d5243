"""A small window, as in pooling, as a reduction of shifted slices."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from jax import Array, lax

from xlamin.baselines.respellings import windows
from xlamin.baselines.respellings.base import MOST_TAPS, Call, Graph, Rule
from xlamin.program.graph import Op


def window_by_shifts(x: Array, start: Any, *, combine: str, window: Any, strides: Any, padding: Any) -> Array:
    """`lax.reduce_window` as a reduction of shifted slices."""
    total = np.asarray(start, x.dtype)
    x = lax.pad(x, total, [(low, high, 0) for low, high in padding])
    for tap in np.ndindex(*window):
        total = getattr(lax, combine)(total, lax.slice(x, tap, np.subtract(x.shape, window) + tap + 1, strides))
    return total


def _match(op: Op, graph: Graph) -> Call | None:
    found = windows.read(op)
    if not found or not 1 < math.prod(found.window) <= MOST_TAPS:
        return None
    return Call(window_by_shifts, op.operands, op.results, asdict(found))


RULE = Rule("window-shifts", "the window written as a reduction of shifted slices", _match)
