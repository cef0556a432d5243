"""Joins two spellings of one computation into one Program, so that a cut in what they share reaches both."""

from collections import Counter

from msgspec.structs import replace

from xlamin.errors import XlaminError
from xlamin.program.edit import map_ops, map_values, slice_for
from xlamin.program.graph import CONTROL_FLOW, Op, Program, Value, Var, next_id, walk
from xlamin.program.prune import prune
from xlamin.program.size import fingerprint


def pair(suspect: Program, other: Program) -> Program:
    if [value.type for value in suspect.outputs] != [value.type for value in other.outputs]:
        raise XlaminError("The two functions return different shapes or types. --against needs the same results.")
    other = shifted(other, id_past(suspect))
    same: dict[Var, Value] = {}
    unmatched = list(suspect.inputs)
    for each in other.inputs:
        alike = [own for own in unmatched if (own.var.type, own.captured) == (each.var.type, each.captured)]
        equal = [own for own in alike if (own.key, own.low, own.high) == (each.key, each.low, each.high)]
        if match := equal if each.captured else [own for own in alike if own.name == each.name] or equal or alike:
            same[each.var] = match[0].var
            unmatched.remove(match[0])
    known = {(op.operands, form(op)): op for op in suspect.ops}
    for op in other.ops:
        operands = tuple(same.get(value, value) if isinstance(value, Var) else value for value in op.operands)
        if op.name not in CONTROL_FLOW and (operands, form(op)) in known:
            same.update(zip(op.results, known[operands, form(op)].results))
    joined = Program(suspect.inputs + other.inputs, suspect.ops + other.ops, suspect.outputs, other.outputs)
    return prune(joined, same)


def id_past(program: Program) -> int:
    """Returns a number above the ids of all the program's values and stages."""
    return next_id(program) + max((op.stage.id for op in program.ops), default=0)


def shifted(program: Program, shift: int) -> Program:
    """Returns the program with `shift` added to each id, so that it can stand beside another."""
    program = map_values(program, lambda value: Var(value.id + shift, value.type) if isinstance(value, Var) else value)
    return map_ops(program, lambda op: [replace(op, stage=replace(op.stage, id=op.stage.id + shift))])


def in_step(program: Program) -> list[list[Op]]:
    """Returns the groups of ops that can be edited in both functions at once.

    A group is one op that both share, or the copy that each has of an op, the suspect's first. An edit to any other op
    would change one function only, and their results could then agree by mere chance.
    """
    sides = []
    for outputs in (program.outputs, program.twins):
        seen, ops = Counter[object](), {}
        for op in walk(slice_for(program, outputs).ops, CONTROL_FLOW):
            if op.name not in CONTROL_FLOW:
                seen[key := (str(op.source), form(op))] += 1
                ops[key, seen[key]] = op
        sides.append(ops)
    return [list(dict.fromkeys([op, sides[1][key]])) for key, op in sides[0].items() if key in sides[1]]


def form(op: Op) -> str:
    """Returns a key that is equal for ops that compute the same from the same operands.

    That holds only if their regions close over nothing.
    """
    apart = tuple(Var(-1 - k, value.type) if isinstance(value, Var) else value for k, value in enumerate(op.operands))
    return fingerprint(Program((), (replace(op, operands=apart),), ()), structure_only=True)
