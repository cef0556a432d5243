"""Finds the stretches of ops that an unrolled Python loop left behind."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from xlamin.program.graph import Block, Op, Value, Var, free_vars
from xlamin.program.size import SHORT_CHAIN

_PERIODS_AT_A_SCALE = 8  # the commonest; a program has few loops of about one size


@dataclass(frozen=True, order=True)
class Repeats:
    """Marks a stretch of ops, from `start` to `end`, in which each op is like the one `period` later."""

    start: int
    end: int
    period: int

    @property
    def count(self) -> int:
        return (self.end - self.start) // self.period

    def overlaps(self, other: "Repeats") -> bool:
        return self.start < other.end and other.start < self.end


def find_repeats(ops: Sequence[Op]) -> list[Repeats]:
    """Returns the stretches of ops that repeat, first those that save the most ops when rolled.

    They may overlap, and whether values flow alike in them is not checked.
    """
    numbers: dict[Hashable, int] = {}
    likenesses = np.array([numbers.setdefault(_likeness(op), len(numbers)) for op in ops], np.int64)
    found = {stretch for period in set(_periods(likenesses)) for stretch in _stretches(likenesses, period)}
    return sorted(found, key=lambda each: ((1 - each.count) * each.period, each))


def arguments(op: Op) -> list[Value]:
    """Returns the op's operands, and then what its regions close over."""
    return [*op.operands, *(var for region in op.regions for var in free_vars(region))]


def _likeness(op: Op) -> Hashable:
    """Returns a key that is equal for the copies of an op in each repeat.

    It holds the op's expression in the source, if it has one, and its form, but not the position of a slice. The
    callers do not count, so that recursion and layers that are called one by one are found too.
    """
    if op.is_python:
        return op.id  # it belongs to another chain
    attrs = op.attr("strides") if op.kind == "slice" else op.attrs
    types = tuple(value.type for value in (*op.operands, *op.results))
    place = op.source and (op.source.file, op.source.line, op.source.stack[:1])
    return op.name, attrs, types, place, op.functions, tuple(map(_form, op.regions))


def _form(region: Block) -> Hashable:
    numbers: dict[Var, int] = {}

    def values(each: Sequence[Value]) -> Hashable:
        return tuple((numbers.setdefault(v, len(numbers)), v.type) if isinstance(v, Var) else v for v in each)

    def block(each: Block) -> Hashable:
        params = values(each.params)
        ops = tuple((op.name, op.attrs, values(op.operands + op.results), *map(block, op.regions)) for op in each.ops)
        return params, ops, values(each.results)

    return block(region)


def _periods(likenesses: np.ndarray) -> Iterator[int]:
    """Yields the commonest distances at which windows of 1, 2, 4 and more ops recur.

    With locations, single ops tell. Without them, a window must be long enough to occur once in a repeat.
    """
    windows, width = likenesses, 1
    while len(windows) > width:
        order = np.argsort(windows, kind="stable")
        distances = np.diff(order)[np.diff(windows[order]) == 0]
        periods, counts = np.unique(distances, return_counts=True)
        yield from periods[np.argsort(-counts, kind="stable")[:_PERIODS_AT_A_SCALE]].tolist()
        pairs = windows[:-width] * len(likenesses) + windows[width:]
        windows, width = np.unique(pairs, return_inverse=True)[1], 2 * width


def _stretches(likenesses: np.ndarray, period: int) -> Iterator[Repeats]:
    alike = likenesses[:-period] == likenesses[period:]
    edges = np.flatnonzero(np.diff(alike, prepend=False, append=False)).reshape(-1, 2)
    for start, end in edges[edges[:, 1] - edges[:, 0] >= SHORT_CHAIN * period].tolist():
        yield Repeats(start, end + period, period)
