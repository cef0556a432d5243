"""Replaces ops by one of their own operands, so that what came before stays joined to what comes after."""

from collections.abc import Iterator, Sequence
from functools import partial

from xlamin.program.graph import BROADCAST, Op, Program, Value, Var, producers, reads
from xlamin.search.passes.base import Context, Move, editable_ops, runs
from xlamin.search.passes.cut import remove_ops


def bypass_runs(program: Program, context: Context) -> Iterator[Move]:
    ops = editable_ops(program)
    made, depth = producers(ops), dict[Value, int]()
    for op in ops:
        depth |= dict.fromkeys(
            op.results, (op.name != BROADCAST) + max((depth.get(v, 1) for v in reads(op)), default=-1)
        )

    def choices(var: Var) -> list[Value]:
        """The nearest earlier values of its type, those with the longest history first."""
        found, frontier = [], reads(made[var])
        for _ in range(3):
            if found := [each for each in dict.fromkeys(frontier) if each.type == var.type]:
                break
            frontier = [each for value in frontier if value in made for each in reads(made[value])]
        return sorted(found, key=lambda value: -depth.get(value, 1))

    def bypass(run: Sequence[Op], choice: int) -> Program | None:
        options = {var: choices(var) for op in run for var in op.results}
        substitutes = {var: found[choice] for var, found in options.items() if len(found) > choice}
        return remove_ops(program, run, context.stand_ins(program), substitutes) if substitutes else None

    for run in runs(ops, context.grain):
        for choice in range(3 if context.grain == 1 else 1):
            yield partial(bypass, run, choice)
