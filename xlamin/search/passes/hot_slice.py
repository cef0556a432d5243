"""Keeps only the ops behind the hottest kernels, and ever more of their neighbours."""

from collections.abc import Iterator
from functools import partial

from xlamin.program.edit import keep_ops, neighbourhood
from xlamin.program.graph import Op, Program, producers, reads
from xlamin.search.passes.base import Context, Move
from xlamin.search.passes.hot_loops import loop_around

_HOT_SHARE = 0.1
_STEPS = (0, 1, 3, 8)
_ENDINGS = (16, 32, 64)  # ops; a fusion of many is often slow for how its last few read the rest


def slice_hot_kernels(program: Program, context: Context) -> Iterator[Move]:
    def keep(ids: tuple[int, ...], steps: int) -> Program:
        return keep_ops(program, neighbourhood(program, ids, steps), context.stand_ins(program))

    def keep_ending(ids: tuple[int, ...], count: int) -> Program:
        return keep_ops(program, _ending(program, ids, count), context.stand_ins(program))

    hot = [] if program.twins else [kernel for kernel in context.kernels[:2] if kernel.share > _HOT_SHARE]
    yield from (partial(loop_around, program, id, context.stand_ins(program)) for each in hot for id in each.ops[:1])
    yield from (partial(keep_ending, each.ops, count) for count in _ENDINGS for each in hot if count < len(each.ops))
    yield from (partial(keep, each.ops, steps) for steps in _STEPS for each in hot)


def _ending(program: Program, ids: tuple[int, ...], count: int) -> set[Op]:
    """The last of these ops, and so many of those that feed it, the nearest first."""
    fused, made = neighbourhood(program, ids, 0), producers(program.ops)
    found = [op for op in program.ops if op in fused][-1:]
    for op in found:
        if len(found) < count:
            feeding = (made[var] for var in dict.fromkeys(reads(op)) if var in made)
            found += [each for each in feeding if each not in found and not each.is_splat]
    return set(found)
