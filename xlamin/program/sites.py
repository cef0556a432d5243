"""Expressions of the user's source, and the values that they give each time that they run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from xlamin.program.graph import CONTROL_FLOW, Block, Frame, Op, Program, Value, Var, reads, walk
from xlamin.program.locations import is_users_file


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

    def giving(self, op: Op, var: Var) -> Site:
        """The innermost expression whose result is `var`, which `op` makes. One of the user's, if there is any."""
        for frame in sorted(stack_of(op), key=lambda frame: not is_users_file(frame.path)):
            for back_to_back in (False, True):
                if var.id in (site := self._site(frame, back_to_back)).values:
                    return site
        return Site(None, (var.id,))

    def _site(self, frame: Frame, back_to_back: bool) -> Site:
        if (frame, back_to_back) not in self._known:
            values: list[int] = []
            for run in self._runs(frame, back_to_back):
                inside = {op.results[0].id for op in run}
                values += [var.id for op in run for var in op.results if self._readers[var] - inside]
            self._known[frame, back_to_back] = Site(frame, tuple(values))
        return self._known[frame, back_to_back]

    def _runs(self, frame: Frame, back_to_back: bool) -> Iterator[Sequence[Op]]:
        """The ops of each evaluation. With `back_to_back`, one may follow another with no op between them."""
        for block in self._blocks:
            for within, group in groupby(block.ops, key=lambda op: frame in stack_of(op)):
                if within:
                    run = list(group)
                    yield from _repeats(run) if back_to_back else [run]


def _repeats(run: list[Op]) -> Iterator[list[Op]]:
    start = 0
    for k, op in enumerate(run):
        if (op.name, op.source) == (run[0].name, run[0].source) and op.stage.id != run[start].stage.id:
            yield run[start:k]
            start = k
    yield run[start:]
