"""Keeps only the ops behind the hottest kernels, and ever more of their neighbours."""

from collections.abc import Iterator
from functools import partial

from xlamin.program.edit import keep_ops, neighbourhood
from xlamin.program.graph import Program
from xlamin.search.passes.base import Context, Move

_HOT_SHARE = 0.1
_STEPS = (0, 1, 3, 8)


def slice_hot_kernels(program: Program, context: Context) -> Iterator[Move]:
    def keep(ids: tuple[int, ...], steps: int) -> Program:
        return keep_ops(program, neighbourhood(program, ids, steps), context.stand_ins(program))

    hot = [] if program.twins else [kernel for kernel in context.kernels[:2] if kernel.share > _HOT_SHARE]
    return (partial(keep, kernel.ops, steps) for steps in _STEPS for kernel in hot)
