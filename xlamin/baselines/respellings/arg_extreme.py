"""Writes an argmax or argmin as two plain reductions."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op

_SHORTEST_AXIS = 32  # along a shorter one, the second pass costs more than it saves


def position_of_extreme(x: Array, *, extreme: str, axis: int, dtype: str) -> Array:
    """`argmax` or `argmin` as the first position of the extreme. As there, a NaN beats every number."""
    size, position = x.shape[axis], lax.broadcasted_iota("int32", x.shape, axis)
    found = jnp.where(x == getattr(jax.numpy, extreme)(x, axis, keepdims=True), position, size)
    return (jnp.where(jnp.isnan(x), position - size, found).min(axis) % size).astype(dtype)


def _match(op: Op, graph: Graph) -> Call | None:
    if op.kind != "reduce" or len(op.results) != 2 or op.type.kind == "complex":
        return None
    extreme = {"lax.argmax": "max", "lax.argmin": "min"}.get(graph.function_of(op))
    if not extreme or op.operands[0].type.shape[axis := op.ints("dimensions")[0]] < _SHORTEST_AXIS:
        return None
    keywords = {"extreme": extreme, "axis": axis, "dtype": op.results[1].type.dtype}
    return Call(position_of_extreme, op.operands[:1], op.results[1:], keywords)


RULE = Rule("arg-extreme", "the argmax or argmin written as two plain reductions", _match)
