"""Replaces ops by inputs, which drops all that only they needed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from xlamin.program.edit import StandIns, map_ops
from xlamin.program.graph import SCAN, WHILE, Input, Op, Program, Value, Var, walk
from xlamin.program.pairing import in_step
from xlamin.program.prune import prune
from xlamin.program.size import is_too_large, op_count
from xlamin.search.passes.base import Context, Move, editable_ops, halves, runs

_FEW_OPS = 12
_MOST_REAL_BYTES = 8 << 20  # so that the data still fits an attachment


def _carried_inputs(program: Program) -> int:
    """Counts the input arrays that a loop's body gives as carries.

    The loop copies such an array in every trip, which would pass for the user's slowdown.
    """
    arrays = {each.var for each in program.inputs if each.var.type.shape}
    loops = (op for op in walk(program.ops) if op.name in (SCAN, WHILE))
    return sum(value in arrays for loop in loops for value in loop.regions[-1].results[: loop.carries])


def remove_ops(
    program: Program, ops: Sequence[Op], stand_ins: StandIns, substitutes: Mapping[Var, Value] = {}
) -> Program | None:
    """Returns the program without these ops. Each of their results gives way to its substitute, or else to an input.

    It returns None if a loop would then carry more input arrays.
    """
    made = {var: op for op in ops for var in op.results}
    unknown = tuple(Input(var, "", 0, 0) for var in made if var not in substitutes)
    rest = map_ops(program, lambda op: [] if op.results[0] in made else [op])
    rest = prune(replace(rest, inputs=program.inputs + unknown), substitutes)
    if _carried_inputs(rest) > _carried_inputs(program):
        return None
    kept = tuple(each for each in rest.inputs if each.var not in made)
    return replace(
        rest, inputs=kept + tuple(stand_ins([(each.var, made[each.var]) for each in rest.inputs[len(kept) :]]))
    )


def cut_runs(program: Program, context: Context) -> Iterator[Move]:
    # An array input in place of `x * 0.5` saves two ops, but reads worse and costs memory. It is left for last.
    spares_constants = op_count(program) > _FEW_OPS
    ops = [op for op in editable_ops(program) if not (spares_constants and op.is_splat)]
    for run in runs(ops, context.grain):
        yield partial(remove_ops, program, run, context.stand_ins(program))
    if program.twins and context.grain == 1:
        for own, *copies in in_step(program):
            same: dict[Var, Value] = {
                var: own_var for copy in copies for var, own_var in zip(copy.results, own.results)
            }
            yield partial(remove_ops, program, [own, *copies], context.stand_ins(program), same)


def cut_constants(program: Program, context: Context) -> Iterator[Move]:
    """Makes inputs of the constants of a program that is too large to read.

    Where a kernel is slow because it is large, a load keeps it so with fewer ops than a constant does.
    """
    if is_too_large(program) and not program.twins:
        for part in halves([op for op in editable_ops(program) if op.is_splat])[:3]:
            yield partial(remove_ops, program, part, context.stand_ins(program))


def cut_at_real_values(program: Program, context: Context) -> Iterator[Move]:
    """Replaces an op by inputs that hold its real values.

    It serves a fault that needs the very values, and that seeded ones of the same range lose.
    """
    if program.twins:
        return
    for op in reversed(program.ops):
        if sum(var.type.bytes for var in op.results) <= _MOST_REAL_BYTES:
            yield partial(remove_ops, program, [op], partial(context.values.real, program))
