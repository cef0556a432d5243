"""Shrinks tied dimensions together. A shape can cross one of the compiler's thresholds, so each is a move to test."""

from collections.abc import Iterator
from functools import partial

from xlamin.program.axes.resizing import shifted, with_axes_resized, with_length
from xlamin.program.axes.ties import Axis, size_of, tied_axes
from xlamin.program.graph import ROW, Program, walk
from xlamin.program.text import is_valid
from xlamin.search.passes.base import Context, Move

_FACTORS = (1 << 40, 16, 4, 2)


def shrink_dimensions(program: Program, context: Context) -> Iterator[Move]:
    for axes in free_axes(program):
        for factor in _FACTORS:
            yield partial(_shrink, program, axes, factor)


def free_axes(program: Program) -> list[set[Axis]]:
    """Returns the sets of tied axes that do not count the repeats of a chain."""
    counts: set[Axis] = {(var, 0) for op in walk(program.ops) if op.is_chain for var in op.results[op.carries :]}
    counts |= {(op.operands[0], 0) for op in walk(program.ops) if op.name == ROW}
    return [axes for axes in tied_axes(program) if counts.isdisjoint(axes)]


def doubled(program: Program) -> Program | None:
    return _with_main_axes(program, 2)


def halved(program: Program) -> Program | None:
    return _with_main_axes(program, 0.5)


def _with_main_axes(program: Program, factor: float) -> Program | None:
    """Returns the program with its longest, commonest dimension multiplied by the factor, or else the next."""
    for axes in sorted(free_axes(program), key=lambda axes: -len(axes) * max(map(size_of, axes)))[:2]:
        if resized := with_length(program, axes, int(factor * max(map(size_of, axes)))):
            return resized
    return None


def _shrink(program: Program, axes: set[Axis], factor: int) -> Program | None:
    longest = max(map(size_of, axes))
    target = max(1, longest // factor)

    def scale(size: int) -> int:  # right for n beside n / 2, as in a split or a reshape
        return size // factor if size % factor == 0 else size

    if target >= longest:
        return None
    for resize in (partial(shifted, longest, target), scale):
        if min(resize(size_of(axis)) for axis in axes) > 0 and is_valid(
            resized := with_axes_resized(program, axes, resize)
        ):
            return resized
    return None
