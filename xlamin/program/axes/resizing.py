"""Gives tied axes another length."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from xlamin.program.axes.spans import ATTRIBUTES
from xlamin.program.axes.ties import Axis, size_of, tied_axes
from xlamin.program.edit import map_ops, map_values
from xlamin.program.graph import SCAN, Input, Op, Program, Value, Var
from xlamin.program.text import is_valid


def on_a_slice(program: Program, length: int, shorter: int) -> Program | None:
    """Returns the program with each dimension of this length cut to the shorter one, if it can take that."""
    axes = {axis for tied in tied_axes(program) if max(map(size_of, tied)) == length for axis in tied}
    return with_length(program, axes, shorter) if axes else None


def with_length(program: Program, axes: set[Axis], length: int) -> Program | None:
    """Returns the program with the longest of these tied axes at this length, or None if that is not valid."""
    resize = partial(shifted, max(map(size_of, axes)), length)
    if min(resize(size_of(axis)) for axis in axes) < 1:
        return None
    return resized if is_valid(resized := with_axes_resized(program, axes, resize)) else None


def shifted(longest: int, target: int, size: int) -> int:
    """Returns an axis's new size when the longest of those tied to it goes to `target`.

    An axis over half as long changes by the same amount, and any other stays. That suits n beside n - 1, as in a
    difference or a roll.
    """
    return size + target - longest if 2 * size > longest else size


def with_axes_resized(program: Program, axes: set[Axis], resize: Callable[[int], int]) -> Program:
    def value_resized(value: Value) -> Value:
        shape = (resize(size) if (value, k) in axes else size for k, size in enumerate(value.type.shape))
        return Var(value.id, value.type.shaped(shape)) if isinstance(value, Var) else value

    def attrs_resized(op: Op) -> list[Op]:
        if op.name == SCAN and (stacked := op.operands[op.carries :] + op.results[op.carries :]):
            return [op.with_attrs(length=value_resized(stacked[0]).type.shape[0])]
        if op.kind in ATTRIBUTES:
            return [ATTRIBUTES[op.kind](op, value_resized(op.operands[0]).type, value_resized(op.results[0]).type)]
        lists = {name: op.ints(name) for name in ("start_indices", "limit_indices", "slice_sizes") if op.attr(name)}
        return [op.with_attrs(**{name: along(op.operands[0], sizes) for name, sizes in lists.items()})]

    def along(value: Value, sizes: tuple[int, ...]) -> list[int]:
        return [resize(size) if (value, k) in axes and size > 1 else size for k, size in enumerate(sizes)]

    def in_bounds(each: Input) -> Input:
        """Returns the input with its range within the new length, if it is seeded and looks like indices."""
        longest = max(map(size_of, axes))
        indexes = (
            isinstance(each.high, int)
            and not each.key
            and 0 <= each.low < each.high
            and longest // 2 <= each.high < longest
        )
        return (
            replace(each, low=0, high=max(0, resize(longest) - 1 - (longest - 1 - each.high) // 2)) if indexes else each
        )

    resized = map_values(map_ops(program, attrs_resized), value_resized)
    return replace(resized, inputs=tuple(map(in_bounds, resized.inputs)))
