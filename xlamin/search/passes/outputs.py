"""Changes what the program returns."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from xlamin.program.edit import keep_ops, swap_op
from xlamin.program.graph import BROADCAST, CONTROL_FLOW, Op, Program, Value, Var, producers, reads
from xlamin.program.pairing import form
from xlamin.program.prune import prune
from xlamin.search.passes.base import Context, Move, halves, runs


def _returning(program: Program, outputs: Sequence[Value], twins: Sequence[Value] = ()) -> Program:
    return prune(replace(program, outputs=tuple(outputs), twins=tuple(twins)))


def drop_outputs(program: Program, context: Context) -> Iterator[Move]:
    def keep(positions: Sequence[int]) -> Program:
        return _returning(program, *([side[k] for k in positions] for side in (program.outputs, program.twins) if side))

    everything = range(len(program.outputs))
    parts = halves(everything)[1:]
    for part in parts[: 14 if context.grain > 1 else None]:
        yield partial(keep, part)
    if context.grain <= 2:
        for part in parts:
            yield partial(keep, [k for k in everything if k not in part])


def drop_tail(program: Program, context: Context) -> Iterator[Move]:
    """Drops the last ops, and returns what fed them."""
    if not program.twins:
        tail = runs(program.ops[::-1], context.grain)[0]
        yield partial(keep_ops, program, set(program.ops[: -len(tail)]), context.values.seeded)


def return_intermediate(program: Program, context: Context) -> Iterator[Move]:
    """Returns one value from near the end, in place of one output or of all."""
    if program.twins:
        return
    made = producers(program.ops)
    for run in runs(program.ops, context.grain)[-2:-5:-1]:
        if run[-1].name != BROADCAST:
            for var in run[-1].results:
                yield partial(_returning, program, [var])
    read = {var for op in program.ops for var in reads(op)}
    lasts = [op for op in program.ops if read.isdisjoint(op.results)]
    if context.grain <= 4 or len(lasts) == 1:
        for last in lasts:
            others = [value for value in program.outputs if value not in last.results]
            feeding = [var for var in dict.fromkeys(reads(last)) if var in made]
            for var in feeding:
                yield partial(_returning, program, [*others, var])
            if len(feeding) > 1:
                yield partial(_returning, program, [*others, *feeding])


def peel_twins(program: Program, context: Context) -> Iterator[Move]:
    """Drops the ending that both functions of --against share, back to where they differ."""
    made = producers(program.ops)
    pending, seen, frontier = list(zip(program.outputs, program.twins)), set(), []
    while pending:
        pair = pending.pop()
        if pair in seen or pair[0] == pair[1]:
            continue
        seen.add(pair)
        own, other = made.get(pair[0]), made.get(pair[1])
        if own and other and own.name not in CONTROL_FLOW and form(own) == form(other):
            pending += zip(own.operands, other.operands)
        else:
            frontier.append(pair)
    if frontier:
        yield partial(_returning, program, *zip(*frontier))


def narrow_concatenation(program: Program, context: Context) -> Iterator[Move]:
    """Drops parts of a concatenation that is only returned."""

    def without(op: Op, dropped: Sequence[int]) -> Program:
        kept, axis = tuple(v for k, v in enumerate(op.operands) if k not in dropped), op.integer("dimension")
        shape = [*op.type.shape[:axis], sum(value.type.shape[axis] for value in kept), *op.type.shape[axis + 1 :]]
        result = Var(op.results[0].id, op.type.shaped(shape))
        return swap_op(program, op, [replace(op, operands=kept, results=(result,))], {op.results[0]: result})

    read = {var for op in program.ops for var in reads(op)}
    for op in () if program.twins else program.ops:
        if op.kind == "concatenate" and op.results[0] not in read:
            for dropped in halves(range(len(op.operands)))[1:]:
                if any(op.operands[k].type.shape[op.integer("dimension")] for k in dropped):
                    yield partial(without, op, dropped)
