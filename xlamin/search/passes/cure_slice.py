"""Keeps only the ops around the place at which the cure acts: a few that feed it, and those that read it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from xlamin.program.edit import keep_ops
from xlamin.program.graph import Op, Program, Value, producers, reads
from xlamin.search.passes.base import Context, Move

_REACHES = ((8, 32), (16, 64))  # ops before it and after it
_MOST_PLACES = 3  # a cure that acts at more is one in a loop, which the moves on chains reduce


def slice_around_cure(program: Program, context: Context) -> Iterator[Move]:
    own = [op for op in program.ops if any(var.id in context.cure_at for var in op.results)]
    made, readers = producers(program.ops), defaultdict[Value, list[Op]](list)
    for op in program.ops:
        for var in reads(op):
            readers[var].append(op)

    def keep(before: int, after: int) -> Program:
        feeding = nearest(own, before, lambda op: (made[var] for var in reads(op) if var in made))
        reading = nearest(own, after, lambda op: (each for var in op.results for each in readers[var]))
        return keep_ops(program, {*feeding, *reading}, context.stand_ins(program))

    if 0 < len(own) <= _MOST_PLACES and not program.twins:
        yield from (partial(keep, *reach) for reach in _REACHES)


def nearest(start: list[Op], count: int, neighbours: Callable[[Op], Iterable[Op]]) -> list[Op]:
    found = list(start)
    for op in found:
        if len(found) < count:
            found += [each for each in dict.fromkeys(neighbours(op)) if each not in found and not each.is_splat]
    return found
