"""A reduction over a short axis, such as that of x, y and z, as elementwise ops on its slices."""

from typing import Any

import numpy as np
from jax import Array, lax

from xlamin.baselines.respellings import windows
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op

_LONGEST_AXIS = 8


def reduce_by_slices(x: Array, start: Any, *, combine: str) -> Array:
    """A reduction over a short last axis, as elementwise ops on its slices."""
    total = np.asarray(start, x.dtype)
    for k in range(x.shape[-1]):
        total = getattr(lax, combine)(total, lax.index_in_dim(x, k, -1, keepdims=False))
    return total


def _match(op: Op, graph: Graph) -> Call | None:
    if op.kind != "reduce" or not (combine := windows.combiner(op)):
        return None
    shape = op.operands[0].type.shape
    if len(shape) < 2 or op.ints("dimensions") != (len(shape) - 1,) or not 1 < shape[-1] <= _LONGEST_AXIS:
        return None
    return Call(reduce_by_slices, op.operands, op.results, {"combine": combine})


RULE = Rule("short-axis", "the reduction over a short axis written as elementwise ops", _match)
