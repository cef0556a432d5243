"""Splits an axis of an op: into slices that are written out, or into pieces that a loop takes in turn."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from xlamin.baselines.actions.axes import Axis, combiner_of, length_of, on_piece, separable_axes
from xlamin.baselines.respellings.base import Call, Graph, Rule, arrays_of, on_types
from xlamin.program import attributes
from xlamin.program.graph import Op, Type, Var

_SHORT_AXIS, _MOST_COMPONENTS, _MOST_GROUPS = 8, 4, 32  # each slice is an op to compile
_MOST_ROWS = 256  # more trips cost more than smaller pieces save
_IN_LAX = {"multiply": "mul", "maximum": "max", "minimum": "min", "and": "bitwise_and", "or": "bitwise_or"}
# Splitting an op that only moves or maps elements changes nothing that XLA would not undo.
COMPUTING = ("convolution", "dot_general", "fft", "gather", "reduce", "reduce_window", "sort", "top_k")


def combined_slices(op: Any, *operands: Array, axes: Any, count: int, combine: str) -> Array:
    """Applies `op` to each slice of the operands along their `axes`, and combines the results."""
    total, *rest = map(op, *(jnp.split(x, count, k) if k is not None else [x] * count for x, k in zip(operands, axes)))
    for part in rest:
        total = getattr(jax.lax, combine)(total, part)
    return total


def joined_slices(op: Any, *operands: Array, axes: Any, count: int, axis: int) -> Any:
    """Applies `op` to each slice of the operands along their `axes`, and joins the results along `axis`."""
    parts = map(op, *(jnp.split(x, count, k) if k is not None else [x] * count for x, k in zip(operands, axes)))
    return jax.tree.map(lambda *each: jnp.concatenate(each, axis), *parts)


def looped_slices(op: Any, *operands: Array, axes: Any, count: int, axis: int) -> Any:
    """Applies `op` in a loop to each slice of the operands along their `axes`, and joins the results along `axis`."""
    cut = lambda x, k, i: x if k is None else lax.dynamic_slice_in_dim(x, i * (n := x.shape[k] // count), n, k)
    parts = lax.map(lambda i: op(*(cut(x, k, i) for x, k in zip(operands, axes))), jnp.arange(count))
    return jax.tree.map(lambda y: lax.collapse(jnp.moveaxis(y, 0, axis), axis, axis + 2), parts)


def axes_of(op: Op, *, are_combined: bool) -> list[Axis]:
    """Returns the op's axes that are longer than one, and that it combines or else treats apart."""
    if op.kind not in COMPUTING or any(0 in value.type.shape for value in (*op.operands, *op.results)):
        return []
    found = (axis for axis in separable_axes(op) if axis.operands and (axis.result is None) == are_combined)
    return [axis for axis in found if length_of(op, axis) > 1]


def sliced(function: Any, op: Op, along: Axis, count: int, **more: object) -> Call:
    """Returns the call of a function that takes the op on one of `count` slices, and each operand's axis."""

    def shorter(type: Type, axis: int | None) -> Type:
        return type.shaped(size // count if k == axis else size for k, size in enumerate(type.shape))

    axes = tuple(along.operands.get(k) for k, value in enumerate(op.operands) if isinstance(value, Var))
    operands = [shorter(var.type, axis) for var, axis in zip(arrays_of(op), axes)]
    inner = on_types(op, operands, [shorter(var.type, along.result) for var in op.results])
    inner = on_piece(inner, inner.operands, inner.results)
    return Call(function, arrays_of(op), op.results, {"axes": axes, "count": count, **more}, inner=inner)


def _short_axis(op: Op, graph: Graph) -> Call | None:
    axis = min(axes_of(op, are_combined=True), key=lambda each: length_of(op, each), default=None)
    if not axis or (count := length_of(op, axis)) > _SHORT_AXIS or not (combine := combiner_of(op)):
        return None
    return sliced(combined_slices, op, axis, count, combine=_IN_LAX.get(combine, combine))


def _components(op: Op, graph: Graph) -> Call | None:
    axis = min(axes_of(op, are_combined=False), key=lambda each: length_of(op, each), default=None)
    if not axis or (count := length_of(op, axis)) > _MOST_COMPONENTS:
        return None
    return sliced(joined_slices, op, axis, count, axis=axis.result)


def _rows(op: Op, graph: Graph) -> Call | None:
    if not (axes := axes_of(op, are_combined=False)):
        return None
    length = length_of(op, axes[0])
    count = max(each for each in range(1, _MOST_ROWS + 1) if length % each == 0)
    return sliced(looped_slices, op, axes[0], count, axis=axes[0].result) if count > 1 else None


def _groups(op: Op, graph: Graph) -> Call | None:
    if op.kind != "convolution" or not math.prod(op.type.shape):
        return None
    layout = attributes.convolution_layout(op.attr("dimension_numbers"))
    features, batches = op.integer("feature_group_count"), op.integer("batch_group_count")
    if (count := features * batches) == 1:
        return None
    axis = Axis({0: layout.input[features > 1], 1: layout.kernel[0]}, layout.output[1])
    plain = op.with_attrs(feature_group_count=1, batch_group_count=1)
    function = joined_slices if count <= _MOST_GROUPS else looped_slices
    return sliced(function, plain, axis, count, axis=axis.result)


SHORT_AXIS = Rule("short-axis", "the short axis that is reduced written out as slices", _short_axis)
COMPONENTS = Rule("components", "the op written once for each slice of a short axis", _components)
ROWS = Rule("rows", "the op in a loop over its first axis", _rows)
GROUPS = Rule("groups", "the grouped convolution written as a plain one for each group", _groups)
