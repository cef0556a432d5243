"""Writes a top-k as k rounds of plain reductions, for the dtypes for which XLA sorts each whole row."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from xlamin.baselines.helper_source import under_jit_without_mesh
from xlamin.baselines.respellings.base import Call, DropIn, Graph, Rule
from xlamin.program.graph import Op

_MOST_ROUNDS = 64


def largest_in_rounds(operand: Array, k: int) -> list[Array]:
    """Finds the k largest of each row and their places, one in each round."""
    keys, size = operand, operand.shape[-1]
    if jnp.issubdtype(keys.dtype, jnp.floating):  # integers in the same total order
        keys = lax.bitcast_convert_type(keys, f"int{8 * keys.itemsize}")
        keys = jnp.where(keys < 0, keys ^ jnp.iinfo(keys.dtype).max, keys)
    limits, position = jnp.iinfo(keys.dtype), jnp.arange(size, dtype="int32")

    def following(last: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        left = (keys < last[0]) | ((keys == last[0]) & (position > last[1]))
        key = jnp.where(left, keys, limits.min).max(-1, keepdims=True)
        index = jnp.where(left & (keys == key), position, size).min(-1, keepdims=True)
        return (key, index), index[..., 0]

    start = jnp.full_like(keys[..., :1], limits.max), jnp.full(keys[..., :1].shape, -1, "int32")
    indices = jnp.moveaxis(lax.scan(following, start, length=k)[1], 0, -1)
    return [jnp.take_along_axis(operand, indices, -1), indices]


def top_k_by_rounds(operand: Array, k: int, **options: Any) -> Any:
    """Computes `lax.top_k`, in k rounds where k is small and XLA would sort each whole row."""
    is_sorted = isinstance(operand, jax.Array) and operand.dtype in ("float64", "int32", "int64")
    is_few = is_sorted and not operand.weak_type and operand.ndim > 0 and 0 < k <= min(64, operand.shape[-1])
    if options or not (is_few and under_jit_without_mesh()):
        return lax.top_k(operand, k, **options)
    return largest_in_rounds(operand, k)


_DROP_IN = DropIn("jax.lax.top_k", top_k_by_rounds, "For this dtype, XLA's top_k sorts each whole row.")


def _match(op: Op, graph: Graph) -> Call | None:
    if op.name != "chlo.top_k" or op.type.dtype not in ("float64", "int32", "int64") or 0 in op.type.shape:
        return None
    if op.integer("k") > _MOST_ROUNDS:
        return None
    return Call(largest_in_rounds, op.operands, op.results, {"k": op.integer("k")}, _DROP_IN)


RULE = Rule("top-k-rounds", "the top-k written as k rounds of plain reductions", _match)
