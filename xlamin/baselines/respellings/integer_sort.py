"""A sort of floats as a sort of integers, whose comparison is one instruction."""

import jax.numpy as jnp
from jax import Array, lax

from xlamin.baselines.respellings import sorts
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op


def sort_as_integers(x: Array, axis: int = -1) -> Array:
    """`jnp.sort` of floats, by their bits. Where equal keys may differ in their bits, it falls back."""
    bits = lax.bitcast_convert_type(x, f"int{8 * x.itemsize}")
    has_ties = jnp.any(jnp.isnan(x) | ((x == 0) & (bits != 0)))
    magnitude = jnp.iinfo(bits.dtype).max  # flipping these bits puts the negative numbers in order
    keys = jnp.sort(jnp.where(bits < 0, bits ^ magnitude, bits), axis)
    ordered = lax.bitcast_convert_type(jnp.where(keys < 0, keys ^ magnitude, keys), x.dtype)
    return lax.cond(has_ties, lambda: jnp.sort(x, axis), lambda: ordered)


def _match(op: Op, graph: Graph) -> Call | None:
    if len(op.operands) != 1 or op.type.kind != "float" or (axis := sorts.axis_of(op)) is None:
        return None
    return Call(sort_as_integers, op.operands, op.results, {"axis": axis}, stands_for=("sort",))


RULE = Rule("integer-sort", "the floats sorted as integers", _match)
