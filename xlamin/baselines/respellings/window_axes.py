"""Writes a window over several axes as one window for each."""

from dataclasses import asdict
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from xlamin.baselines.respellings import windows
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op


def window_by_axes(x: Array, start: Any, *, combine: str, window: Any, strides: Any, padding: Any) -> Array:
    """`lax.reduce_window`, along one axis at a time."""
    nothing = (1, 1, (0, 0))
    for axis, own in enumerate(zip(window, strides, padding)):
        if own != nothing:
            along = zip(*(own if k == axis else nothing for k in range(x.ndim)))
            x = lax.reduce_window(x, np.asarray(start, x.dtype), getattr(jax.lax, combine), *along)
    return x


def _match(op: Op, graph: Graph) -> Call | None:
    found = windows.read(op)
    if not found or sum(size > stride for size, stride in zip(found.window, found.strides)) < 2:
        return None
    return Call(window_by_axes, op.operands, op.results, asdict(found))


RULE = Rule("window-axes", "the window taken along one axis at a time", _match)
