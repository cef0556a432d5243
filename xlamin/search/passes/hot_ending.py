"""Keeps only the last ops of the hottest kernel. A fusion of hundreds is often slow for how those read the rest."""

from collections.abc import Iterator
from functools import partial

from xlamin.program.cutting import neighbourhood
from xlamin.program.edit import keep_ops
from xlamin.program.graph import Program, producers, reads
from xlamin.search.passes.base import Context, Move
from xlamin.search.passes.cure_slice import nearest

_COUNTS = 16, 32, 64


def keep_hot_ending(program: Program, context: Context) -> Iterator[Move]:
    def keep(count: int) -> Program | None:
        fused, made = neighbourhood(program.ops, set(context.hot_kernel)), producers(program.ops)
        last = [op for op in program.ops if op in fused][-1:]
        feeding = nearest(last, count, lambda op: (made[var] for var in reads(op) if var in made))
        return keep_ops(program, set(feeding), context.stand_ins(program)) if last else None

    if not program.twins:
        yield from (partial(keep, count) for count in _COUNTS if count < len(context.hot_kernel))
