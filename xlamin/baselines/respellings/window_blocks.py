"""Writes a long sliding window as a short window of short windows."""

import math
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from xlamin.baselines.respellings import windows
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op

_SHORTEST_WINDOW = 64


def window_by_blocks(x: Array, start: Any, *, combine: str, axis: int, length: int, padding: Any) -> Array:
    """`lax.reduce_window` along one axis, from the totals of blocks about as long as the root of the window."""
    total, block, ones = np.asarray(start, x.dtype), int(length**0.5), (1,) * x.ndim
    x = lax.pad(x, total, [(low, high, 0) for low, high in padding])
    window = [block if k == axis else 1 for k in range(x.ndim)]
    blocks = lax.reduce_window(x, total, getattr(jax.lax, combine), window, ones, "VALID")
    size, covered = x.shape[axis] - length + 1, length - length % block
    for array, offsets in ((blocks, range(0, covered, block)), (x, range(covered, length))):
        for offset in offsets:
            total = getattr(jax.lax, combine)(total, lax.slice_in_dim(array, offset, offset + size, axis=axis))
    return total


def _match(op: Op, graph: Graph) -> Call | None:
    found = windows.read(op)
    if not found or set(found.strides) != {1} or not _SHORTEST_WINDOW <= max(found.window) == math.prod(found.window):
        return None
    length = max(found.window)
    axis = found.window.index(length)
    if length >= op.operands[0].type.shape[axis]:  # a cumulative one, which XLA splits by itself
        return None
    keywords = {"combine": found.combine, "axis": axis, "length": length, "padding": found.padding}
    return Call(window_by_blocks, op.operands, op.results, keywords)


RULE = Rule("window-blocks", "the long window written as a window of short ones", _match)
