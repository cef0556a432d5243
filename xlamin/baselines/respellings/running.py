"""Writes a cumulative sum, product, maximum or minimum as a loop over rows."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xlamin.baselines.respellings import windows
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op

_LEAST_ROW = 16  # elements; a loop over shorter rows is all overhead


def running_by_rows(x: Array, start: Any, *, combine: str, axis: int, reverse: bool) -> Array:
    """A cumulative reduction as a loop over rows."""
    rows = jnp.moveaxis(x, axis, 0)
    first = jnp.full(rows.shape[1:], np.asarray(start, x.dtype))
    _, totals = lax.scan(lambda total, row: (getattr(jax.lax, combine)(total, row),) * 2, first, rows, reverse=reverse)
    return jnp.moveaxis(totals, 0, axis)


def _match(op: Op, graph: Graph) -> Call | None:
    found, shape = windows.read(op), op.type.shape
    if not found or not shape or set(found.strides) != {1} or shape != op.operands[0].type.shape:
        return None
    length = math.prod(found.window)
    axis = found.window.index(max(found.window))
    padded = [widths for widths in found.padding if any(widths)]
    if not length == found.window[axis] == shape[axis] or padded not in ([(length - 1, 0)], [(0, length - 1)]):
        return None
    if math.prod(shape) < _LEAST_ROW * length:
        return None
    keywords = {"combine": found.combine, "axis": axis, "reverse": padded[0][0] == 0}
    return Call(running_by_rows, op.operands, op.results, keywords)


RULE = Rule("running", "the cumulative reduction written as a loop over rows", _match)
