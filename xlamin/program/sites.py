"""Finds the values that an expression of the user's source gives each time that it runs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from xlamin.program.graph import CONTROL_FLOW, Block, Frame, Op, Program, Value, Var, reads, walk
from xlamin.program.locations import is_users_file
from xlamin.program.repeats import Repeats, find_repeats


class Site(NamedTuple):
    frame: Frame | None  # None in a program without locations
    values: tuple[int, ...]  # the ids of what the expression gives


def stack_of(op: Op) -> tuple[Frame, ...]:
    return op.source.stack if op.source else ()


class Sites:
    def __init__(self, program: Program) -> None:
        loops = (op for op in walk(program.ops, CONTROL_FLOW) if op.name in CONTROL_FLOW)
        self._blocks: list[Block] = [program.body, *(region for op in loops for region in op.regions)]
        self._readers: dict[Value, set[int]] = defaultdict(set)
        for op in walk(program.ops, CONTROL_FLOW):
            for var in reads(op):
                self._readers[var].add(op.results[0].id)
        for block in self._blocks[1:]:
            for value in block.results:
                self._readers[value].add(-1)
        self._known: dict[tuple[Frame, bool], Site] = {}

    def giving(self, op: Op, var: Var, within: Collection[int] = ()) -> Site:
        """Returns the innermost expression whose result is `var`, which `op` makes.

        One of the user's is preferred, and then one that gives no value outside `within`.
        """
        frames = sorted(stack_of(op), key=lambda frame: not is_users_file(frame.path))
        sites = (self.at(frame, back_to_back) for frame in frames for back_to_back in (False, True))
        first = None
        for site in (site for site in sites if var.id in site.values):
            if not within or (site.frame and is_users_file(site.frame.path) and set(site.values) <= set(within)):
                return site
            first = first or site
        return first or Site(None, self._in_each_repeat(op, var))

    def _in_each_repeat(self, op: Op, var: Var) -> tuple[int, ...]:
        ops, found, k = self._places[op.id]
        for each in found:
            if each.start <= k < each.end:
                copies = ops[each.start + (k - each.start) % each.period : each.end : each.period]
                return tuple(copy.results[op.results.index(var)].id for copy in copies)
        return (var.id,)

    @cached_property
    def _places(self) -> dict[int, tuple[Sequence[Op], list[Repeats], int]]:
        """Maps each op's id to the ops of its block, the repeats among them, and its position."""
        repeats = [(block.ops, find_repeats(block.ops)) for block in self._blocks]
        return {op.id: (ops, found, k) for ops, found in repeats for k, op in enumerate(ops)}

    @cached_property
    def _positions(self) -> dict[Frame, list[tuple[int, int]]]:
        """Maps each frame to the block and the position of every op under it."""
        found = defaultdict(list)
        for number, block in enumerate(self._blocks):
            for k, op in enumerate(block.ops):
                for frame in dict.fromkeys(stack_of(op)):
                    found[frame].append((number, k))
        return found

    def at(self, frame: Frame, back_to_back: bool) -> Site:
        if (frame, back_to_back) not in self._known:
            values: list[int] = []
            for run in self._runs(frame, back_to_back):
                inside = {op.results[0].id for op in run}
                values += [var.id for op in run for var in op.results if self._readers[var] - inside]
            self._known[frame, back_to_back] = Site(frame, tuple(values))
        return self._known[frame, back_to_back]

    def _runs(self, frame: Frame, back_to_back: bool) -> Iterator[Sequence[Op]]:
        """Yields the ops of each evaluation of the frame's expression.

        With `back_to_back`, one evaluation may follow another with no op between them.
        """
        places = enumerate(self._positions.get(frame, ()))
        for _, group in groupby(
            places, key=lambda each: (each[1][0], each[1][1] - each[0])
        ):  # neighbours stay together
            run = [self._blocks[number].ops[k] for _, (number, k) in group]
            yield from _evaluations(run) if back_to_back else [run]


def _evaluations(run: list[Op]) -> Iterator[list[Op]]:
    """Splits a run into evaluations. Each ends with an op like the last, which gives the expression's value."""
    start, last = 0, run[-1]
    for k, op in enumerate(run):
        if (op.name, op.type, op.source) == (last.name, last.type, last.source):
            yield run[start : k + 1]
            start = k + 1
