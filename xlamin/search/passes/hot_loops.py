"""Keeps one op of a loop's body, and a loop around it. A hot op in a long body then takes one trial to isolate."""

import itertools

from msgspec.structs import replace

from xlamin.program.edit import StandIns, renamed
from xlamin.program.graph import CONTROL_FLOW, SCAN, Block, Program, Value, Var, next_id, producers, reads, walk
from xlamin.program.prune import prune

_MOST_ROWS = 8  # a row for each trip of a long loop could take far more memory than the loop did


def loop_around(program: Program, id: int, stand_ins: StandIns) -> Program | None:
    """None unless the op lies right in the body of a counted loop.

    The op must still differ from trip to trip, or XLA would move it out. So it is fed its own last result if the types
    allow, and a new row in each trip if not.
    """
    loops = [op for op in walk(program.ops, CONTROL_FLOW) if op.name == SCAN and not op.is_chain]
    within = {op.id: (loop, op) for loop in loops for op in loop.regions[0].ops}
    if id not in within:
        return None
    loop, hot = within[id]
    changing = _varying(loop.regions[0])
    varying = [var for var in reads(hot) if var in changing]
    if not varying:
        return None
    result, length = hot.results[0], loop.integer("length")
    carried = next((var for var in varying if var.type == result.type), None)
    fed, made_by = carried or varying[0], producers(walk(program.ops, CONTROL_FLOW))
    kept = {each.var for each in program.inputs}
    inputs = stand_ins([(var, made_by.get(var, loop)) for var in dict.fromkeys(reads(hot)) if var not in kept])
    fresh = itertools.count(next_id(program))
    param, operand, output = Var(next(fresh), fed.type), fed, Var(loop.id, result.type)
    if not carried:
        length = min(length, _MOST_ROWS)
        operand = Var(next(fresh), fed.type.shaped((length, *fed.type.shape)))
        output = Var(loop.id, result.type.shaped((length, *result.type.shape)))
        inputs = [replace(each, var=operand, key=None, sharding=None) if each.var == fed else each for each in inputs]
    body = Block((param,), (renamed(hot, {fed: param}),), (result,))
    scan = replace(loop, operands=(operand,), results=(output,), regions=(body,), attrs=())
    scan = scan.with_attrs(length=length, carries=1 if carried else 0)
    return prune(Program((*program.inputs, *inputs), (scan,), (output,)))


def _varying(body: Block) -> set[Value]:
    found: set[Value] = set(body.params)
    for op in body.ops:
        if found.intersection(reads(op)):
            found.update(op.results)
    return found
