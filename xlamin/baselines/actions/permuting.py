"""Moves an op's longest independent axis to the end, where its elements are neighbours in memory."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from xlamin.baselines.actions.axes import length_of
from xlamin.baselines.actions.splitting import axes_of, sliced
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op


def with_axis_last(op: Any, *operands: Array, axes: Any, count: int, axis: int) -> Any:
    """Maps `op` over the `count` slices of the operands along their `axes`, which are stored last meanwhile."""
    moved = [x if k is None else lax.optimization_barrier(x[..., None].swapaxes(k, -1)) for x, k in zip(operands, axes)]
    parts = jax.vmap(op, [None if k is None else -1 for k in axes], -1, axis_size=count)(*moved)
    return jax.tree.map(lambda y: jnp.swapaxes(y, axis, -1)[..., 0], lax.optimization_barrier(parts))


def _match(op: Op, graph: Graph) -> Call | None:
    axis = max(axes_of(op, are_combined=False), key=lambda each: length_of(op, each), default=None)
    if not axis or op.kind in ("convolution", "dot_general", "fft", "top_k"):  # their libraries choose a layout
        return None
    if all(along == len(op.operands[k].type.shape) - 1 for k, along in axis.operands.items()):
        return None
    return sliced(with_axis_last, op, axis, length_of(op, axis), axis=axis.result)


RULE = Rule("permuted", "its longest axis stored last", _match)
