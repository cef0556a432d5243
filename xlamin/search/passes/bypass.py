"""Replaces ops by one of their own operands, so that what came before stays joined to what comes after."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from xlamin.program.graph import BROADCAST, CONTROL_FLOW, Op, Program, Value, Var, producers, reads, walk
from xlamin.program.pairing import in_step
from xlamin.program.size import is_too_large
from xlamin.search.passes.base import Context, Move, editable_ops, runs
from xlamin.search.passes.cut import remove_ops

_ARITHMETIC = ("add", "subtract", "multiply", "divide", "maximum", "minimum")
_MOST_GROUPS = 6


def bypass_runs(program: Program, context: Context) -> Iterator[Move]:
    groups = in_step(program) if program.twins and context.grain == 1 else runs(editable_ops(program), context.grain)
    return _bypasses(program, context, groups, 3 if context.grain == 1 and not is_too_large(program) else 1)


def bypass_alike(program: Program, context: Context) -> Iterator[Move]:
    """Bypasses all arithmetic with a constant at once, then each op of the source wherever it is repeated.

    That thins a program evenly, and keeps the outline on which a diffuse fault depends.
    """
    ops = editable_ops(program)
    constants = {op.results[0] for op in ops if op.is_splat}
    scaled = [op for op in ops if op.kind in _ARITHMETIC and constants.intersection(op.operands)]
    alike = defaultdict(list)
    for op in ops:
        if op.kind in _ARITHMETIC:
            alike[op.kind, str(op.source)].append(op)
    repeated = sorted((group for group in alike.values() if len(group) > 2), key=len, reverse=True)
    return _bypasses(program, context, [scaled, *repeated[:_MOST_GROUPS]], 1)


def merge_equal_ops(program: Program, context: Context) -> Iterator[Move]:
    """Merges ops that do the same to the same values, as XLA does. Other moves leave such ops behind."""
    first: dict[tuple[object, ...], Op] = {}
    copies, substitutes = [], dict[Var, Value]()
    for op in () if program.twins else program.ops:
        operands = tuple(substitutes.get(each, each) if isinstance(each, Var) else each for each in op.operands)
        own = first.setdefault((op.name, operands, op.attrs, op.regions, *(var.type for var in op.results)), op)
        if own is not op:
            copies.append(op)
            substitutes |= zip(op.results, own.results)
    if copies:
        yield partial(remove_ops, program, copies, context.stand_ins(program), substitutes)


def _bypasses(program: Program, context: Context, groups: list[list[Op]], choices_each: int) -> Iterator[Move]:
    ops = list(walk(program.ops, CONTROL_FLOW))
    made, depth = producers(ops), dict[Value, int]()
    for op in ops:
        depth |= dict.fromkeys(
            op.results, (op.name != BROADCAST) + max((depth.get(v, 1) for v in reads(op)), default=-1)
        )

    def choices(var: Var) -> list[Value]:
        """Returns the nearest earlier values of the same type, those with the longest history first."""
        found, frontier = [], reads(made[var])
        for _ in range(3):
            if found := [each for each in dict.fromkeys(frontier) if each.type == var.type]:
                break
            frontier = [each for value in frontier if value in made for each in reads(made[value])]
        return sorted(found, key=lambda value: -depth.get(value, 1))

    def bypass(run: Sequence[Op], choice: int) -> Program | None:
        run = [op for op in run if not op.is_splat]  # one that is still read would become an input
        options = {var: choices(var) for op in run for var in op.results}
        substitutes = {var: found[choice] for var, found in options.items() if len(found) > choice}
        return remove_ops(program, run, context.stand_ins(program), substitutes) if substitutes else None

    return (partial(bypass, group, choice) for group in groups for choice in range(choices_each))
