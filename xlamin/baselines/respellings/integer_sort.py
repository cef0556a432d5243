"""Writes a sort of floats as a sort of integers, whose comparison is one instruction."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from xlamin.baselines.helper_source import under_jit_without_mesh
from xlamin.baselines.respellings import sorts
from xlamin.baselines.respellings.base import Call, DropIn, Graph, Rule
from xlamin.program.graph import Op


def sort_by_bits(x: Array, axis: int) -> Array:
    """Sorts floats as the integers that have the same order."""
    bits = lax.bitcast_convert_type(x, f"int{8 * x.itemsize}")
    magnitude = jnp.iinfo(bits.dtype).max  # flipping these bits puts the negative numbers in order
    keys = jnp.sort(jnp.where(bits < 0, bits ^ magnitude, bits), axis)
    ordered = lax.bitcast_convert_type(jnp.where(keys < 0, keys ^ magnitude, keys), x.dtype)
    has_ties = jnp.any(jnp.isnan(x) | ((x == 0) & (bits != 0)))  # equal keys whose bits differ
    return lax.cond(has_ties, lambda: jnp.sort(x, axis), lambda: ordered)


def sort_as_integers(a: Array, axis: Any = -1, **options: Any) -> Array:
    """Computes `jnp.sort`, by the bits of the floats where that gives the same order."""
    is_float = isinstance(a, jax.Array) and a.dtype in ("float16", "float32", "float64") and not a.weak_type
    if options or axis is None or not (is_float and under_jit_without_mesh()):
        return jnp.sort(a, axis, **options)

    sort = jax.custom_jvp(functools.partial(sort_by_bits, axis=axis))

    @sort.defjvp
    def derivative(primals: Any, tangents: Any) -> Any:
        # Bits have no derivative, so it is taken from the ordinary sort.
        return jax.jvp(functools.partial(jnp.sort, axis=axis), primals, tangents)

    return sort(a)


_DROP_IN = DropIn("jax.numpy.sort", sort_as_integers, "XLA compares floats slowly in a sort, and integers quickly.")


def _match(op: Op, graph: Graph) -> Call | None:
    if len(op.operands) != 1 or op.type.kind != "float" or (axis := sorts.axis_of(op)) is None:
        return None
    return Call(sort_by_bits, op.operands, op.results, {"axis": axis}, _DROP_IN)


RULE = Rule("integer-sort", "the floats sorted as integers", _match)
