"""Finds the axes along which an op can be computed a piece at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from xlamin.lift.rules import elementwise
from xlamin.lift.rules.reductions import extremes, lone_op
from xlamin.program import attributes
from xlamin.program.graph import Literal, Op, Value, Var

_SIZES = ("slice_sizes", "limit_indices")  # attributes that span the first operand


class Axis(NamedTuple):
    operands: dict[int, int]  # by position; an operand that is not here is needed whole
    result: int | None  # None where the op combines the elements along it


Axes = Iterator[Axis]


def separable_axes(op: Op) -> Axes:
    if op.name in elementwise.RULES:
        return _except(op, ())
    return _BY_KIND[op.kind](op) if op.kind in _BY_KIND else iter(())


def length_of(op: Op, axis: Axis) -> int:
    """Returns the length of an axis that at least one operand has."""
    position, along = next(iter(axis.operands.items()))
    return op.operands[position].type.shape[along]


def combiner_of(op: Op) -> str | None:
    """Returns the kind of op that joins the results of its pieces along an axis that it combines, if one does."""
    if op.type.kind == "float" and op.type.numpy.itemsize < 4:  # XLA sums these in float32
        return None
    kind, start = lone_op(op.regions[0]) if op.regions else "add", op.operands[-1]
    if op.kind != "reduce":
        return kind if op.type.kind != "bool" or op.regions else None
    # XLA takes the initial value for an identity: it goes into every piece, and is left out of a piece of one element.
    least, most = extremes(op.type)
    identities = {"add": 0, "multiply": 1, "maximum": least, "minimum": most, "and": most, "or": 0}
    if op.type.kind == "int":
        identities["and"] = -1
    return kind if isinstance(start, Literal) and start.number == identities.get(kind or "") else None


def on_piece(op: Op, operands: tuple[Value, ...], results: tuple[Var, ...]) -> Op:
    """Returns the op on operands and results that are shorter along one of its separable axes."""
    sizes = {name: map(min, op.ints(name), operands[0].type.shape) for name in _SIZES if op.attr(name)}
    return replace(op, operands=operands, results=results).with_attrs(**sizes)


def _convolution(op: Op) -> Axes:
    if op.integer("batch_group_count") == 1:
        layout = attributes.convolution_layout(op.attr("dimension_numbers"))
        yield Axis({0: layout.input[0]}, layout.output[0])
        if op.integer("feature_group_count") == 1:
            yield Axis({1: layout.kernel[0]}, layout.output[1])
            yield Axis({0: layout.input[1], 1: layout.kernel[1]}, None)


def _except(op: Op, mixed: Iterable[int]) -> Axes:
    """Yields each axis that keeps its size through the op, other than those along which it mixes elements.

    It yields none unless all of the op's arrays, scalars aside, have the same rank.
    """
    shapes = {k: value.type.shape for k, value in enumerate(op.operands) if value.type.shape}
    if all(len(shape) == len(op.type.shape) for shape in shapes.values()):
        for axis in sorted({*range(len(op.type.shape))} - {*mixed}):
            if all(shape[axis] == op.type.shape[axis] for shape in shapes.values()):
                yield Axis(dict.fromkeys(shapes, axis), axis)


def _broadcast(op: Op) -> Axes:
    source = {axis: k for k, axis in enumerate(op.ints("broadcast_dimensions")) if op.operands[0].type.shape[k] > 1}
    return (Axis({0: source[axis]} if axis in source else {}, axis) for axis in range(len(op.type.shape)))


def _reshape(op: Op) -> Axes:
    old, new = op.operands[0].type.shape, op.type.shape
    before = {(math.prod(old[:axis]), size): axis for axis, size in enumerate(old)}
    for axis, size in enumerate(new):
        if (math.prod(new[:axis]), size) in before:
            yield Axis({0: before[math.prod(new[:axis]), size]}, axis)


def _reduce(op: Op) -> Axes:
    axes = range(len(op.operands[0].type.shape))
    kept = {axis: k for k, axis in enumerate(axis for axis in axes if axis not in op.ints("dimensions"))}
    return (Axis(dict.fromkeys(range(len(op.results)), axis), kept.get(axis)) for axis in axes)


def _dot(op: Op) -> Axes:
    numbers = op.fields("dot_dimension_numbers")
    batch, summed = (
        [
            dict(enumerate(pair))
            for pair in zip(*(numbers.get(f"{side}_{role}_dimensions", ()) for side in ("lhs", "rhs")))
        ]
        for role in ("batching", "contracting")
    )
    free = [
        {k: axis}
        for k, value in enumerate(op.operands)
        for axis in range(len(value.type.shape))
        if all(pair[k] != axis for pair in batch + summed)
    ]
    yield from (Axis(operands, axis) for axis, operands in enumerate(batch + free))
    yield from (Axis(operands, None) for operands in summed)


def _index_axes(op: Op, numbers: dict[str, tuple[int, ...]]) -> list[int]:
    return [axis for axis in range(len(op.operands[1].type.shape)) if (axis,) != numbers.get("index_vector_dim", (0,))]


def _gather(op: Op) -> Axes:
    numbers, shape = op.fields("dimension_numbers"), op.operands[0].type.shape
    offsets, batched = numbers.get("offset_dims", ()), numbers.get("operand_batching_dims", ())
    partners = dict(zip(numbers.get("start_indices_batching_dims", ()), batched))
    for axis, index in zip((k for k in range(len(op.type.shape)) if k not in offsets), _index_axes(op, numbers)):
        yield Axis({0: partners[index], 1: index} if index in partners else {1: index}, axis)
    sliced = (k for k in range(len(shape)) if k not in (*numbers.get("collapsed_slice_dims", ()), *batched))
    yield from (Axis({0: own}, axis) for axis, own in zip(offsets, sliced) if op.type.shape[axis] == shape[own])


def _scatter(op: Op) -> Axes:
    numbers = op.fields("scatter_dimension_numbers")
    if len(op.results) == 1 and "input_batching_dims" not in numbers:
        rank, window = len(op.operands[2].type.shape), numbers.get("update_window_dims", ())
        for axis, index in zip((k for k in range(rank) if k not in window), _index_axes(op, numbers)):
            yield Axis({1: index, 2: axis}, None)


def _pad(op: Op) -> Axes:
    return _except(op, (axis for axis, low in enumerate(op.ints("edge_padding_low")) if low))


def _window(op: Op) -> Axes:
    flat = op.ints("padding")
    mixed = [axis for axis, size in enumerate(op.ints("window_dimensions")) if size > 1]
    return _except(op, mixed + [k // 2 for k, width in enumerate(flat) if width])


def _sort(op: Op) -> Axes:
    return _except(op, [(op.integer("dimension") if op.attr("dimension") else -1) % len(op.type.shape)])


def _last(op: Op, count: int) -> Axes:
    return _except(op, range(len(op.type.shape) - count, len(op.type.shape)))


_BY_KIND: dict[str, Callable[[Op], Axes]] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda op: _except(op, [op.integer("dimension")]),
    "convolution": _convolution,
    "dot_general": _dot,
    "fft": lambda op: _last(op, len(op.ints("fft_length"))),
    "gather": _gather,
    "iota": lambda op: _except(op, ()),
    "pad": _pad,
    "reduce": _reduce,
    "reduce_window": _window,
    "reshape": _reshape,
    "reverse": lambda op: _except(op, op.ints("dimensions")),
    "scatter": _scatter,
    "slice": lambda op: _except(op, ()),
    "sort": _sort,
    "top_k": lambda op: _last(op, 1),
    "transpose": lambda op: (Axis({0: old}, new) for new, old in enumerate(op.ints("permutation"))),
}
