"""Works with chains. A chain is an unrolled Python loop, held as one body and a count.

It is a scan with the flag `chain`, so that the edits for loops serve it too. It steps through no arrays, and each of
its stacks stands for a Python list. XLA never sees it rolled. Four ops go with it, in which `i` counts the repeats:

    ramp(start, step)   the constant `start + step * i`
    nth(a, b, ...)      operand `i`, starting again after the last
    row(array)          row `start + step * i`, counted from the end if that is negative
    join(stack)         all the rows, stacked or concatenated along `dimension`

Those that depend on `i` stand at the start of the body.
"""

import itertools
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from xlamin.program.edit import map_ops, renamed
from xlamin.program.graph import (
    BROADCAST,
    CONTROL_FLOW,
    JOIN,
    NTH,
    RAMP,
    ROW,
    Block,
    Literal,
    Op,
    Program,
    Stage,
    Value,
    Var,
    next_id,
    walk,
)
from xlamin.program.prune import fold, prune
from xlamin.program.size import written_weight


def count_of(chain: Op) -> int:
    return chain.integer("length")


def differs_by_repeat(op: Op) -> bool:
    return op.name in (RAMP, NTH) or (op.name == ROW and op.integer("step") != 0)


def ramp_value(start: Literal, step: Literal, i: int) -> Literal:
    value = Literal.of(start.number + step.number * i, start.type.dtype)
    return replace(value, private=start.private or step.private)


def in_repeat(op: Op, i: int) -> Op:
    """Returns what an op that differs by repeat comes to in repeat `i`."""
    if op.name == ROW:
        return op.with_attrs(start=op.integer("start") + op.integer("step") * i, step=0)
    value = op.operands[i % len(op.operands)]
    if op.name == RAMP:
        value = ramp_value(*op.operands, i)  # type: ignore[arg-type, call-arg]
    return _copy(value, op.results[0], op)


def _copy(value: Value, result: Var, beside: Op) -> Op:
    """Returns an op that only passes `value` on as `result`, and that `prune` folds away."""
    return Op("stablehlo.reshape", (value,), (result,), beside.stage, source=beside.source)


def families(program: Program) -> list[list[Op]]:
    """Returns the chains in groups whose counts change together, because one reads another's rows in turn.

    The group with the most work comes first.
    """
    found: list[list[Op]] = []
    for chain in (op for op in walk(program.ops, CONTROL_FLOW) if op.is_chain):
        read = {op.operands[0] for op in chain.regions[0].ops if op.name == ROW and differs_by_repeat(op)}
        kin = [family for family in found if any(read.intersection(each.results[each.carries :]) for each in family)]
        found = [family for family in found if family not in kin] + [[*itertools.chain(*kin), chain]]
    return sorted(found, key=lambda family: -sum(count_of(op) * written_weight(op.regions[0].ops) for op in family))


def with_first_repeats(program: Program, most: int) -> Program:
    """Returns the program with its chains cut to at most `most` repeats, and written out.

    A chain whose rows are joined keeps its count, since that sets a shape.
    """
    joined = {op.operands[0] for op in walk(program.ops, CONTROL_FLOW) if op.name == JOIN}

    def cut(op: Op) -> list[Op]:
        return [op.with_attrs(length=min(most, count_of(op))) if op.is_chain and joined.isdisjoint(op.results) else op]

    return prune(unrolled(map_ops(program, cut)))


def as_compiled(program: Program) -> Program:
    """Returns the program as XLA is given it, with its chains written out."""
    plain = unrolled(program)
    return program if plain is program else fold(plain)


def unrolled(program: Program, only: Sequence[Op] | None = None) -> Program:
    """Returns the program with its chains, or `only` these, written out.

    Every id is kept: the first repeat has the body's.
    """
    if not any(op.is_chain or op.name in (ROW, JOIN) for op in walk(program.ops, CONTROL_FLOW)):
        return program
    stage_ids = (op.stage.id for op in walk(program.ops))
    unroller = _Unroller(itertools.count(max(next_id(program), *stage_ids) + 1))
    chosen = None if only is None else {op.id for op in only}
    program = map_ops(
        program, lambda op: unroller.repeats(op) if op.is_chain and (chosen is None or op.id in chosen) else [op]
    )
    lists = {var for op in walk(program.ops, CONTROL_FLOW) if op.is_chain for var in op.results[op.carries :]}
    return map_ops(program, lambda op: unroller.reader(op) if lists.isdisjoint(op.operands) else [op])


class _Unroller:
    def __init__(self, ids: Iterator[int]) -> None:
        self.ids = ids
        self.rows: dict[Value, list[Value]] = {}

    def fresh(self, like: Value) -> Var:
        return Var(next(self.ids), like.type)

    def repeats(self, chain: Op) -> list[Op]:
        (body,), n = chain.regions, chain.carries
        ops: list[Op] = []
        carried, rows = chain.operands, list[tuple[Value, ...]]()
        for i in range(count_of(chain)):
            repeat = self.repeat(chain, i, dict(zip(body.params, carried)))
            ops += repeat.ops
            carried = repeat.results[:n]
            rows.append(repeat.results[n:])
        last = ops[-1] if ops else chain
        ops += (_copy(value, result, last) for value, result in zip(carried, chain.results))
        for stack, values in zip(chain.results[n:], zip(*rows)):
            self.rows[stack] = list(values)
            ops += self.joined(values, 0, stack, replace(chain, stage=Stage(next(self.ids), "stack")))
        return ops if chain.stage.is_loop else [replace(op, stage=chain.stage) for op in ops]

    def repeat(self, chain: Op, i: int, names: dict[Value, Value]) -> Block:
        (body,), stages = chain.regions, dict[int, Stage]()
        if i:
            for op in walk(body.ops):
                names |= {var: self.fresh(var) for var in (*op.results, *(p for r in op.regions for p in r.params))}
        self.rows |= {names[var]: [names.get(row, row) for row in self.rows[var]] for var in names.keys() & self.rows}
        ops = []
        for op in body.ops:
            stage = stages.setdefault(op.stage.id, replace(op.stage, id=next(self.ids)))
            ops.append(replace(renamed(in_repeat(op, i) if differs_by_repeat(op) else op, names), stage=stage))
        return Block((), tuple(ops), tuple(names.get(value, value) for value in body.results))

    def reader(self, op: Op) -> list[Op]:
        """Returns the plain ops for a `row` or a `join`, of a stack or of a plain array. Any other op stays."""
        if op.name not in (ROW, JOIN) or differs_by_repeat(op):
            return [op]
        stack, (result,) = op.operands[0], op.results
        count = len(self.rows[stack]) if stack in self.rows else stack.type.shape[0]
        wanted = range(count) if op.name == JOIN else [max(-count, min(count - 1, op.integer("start"))) % count]
        ops: list[Op] = []
        rows = [self.rows[stack][k] if stack in self.rows else self.sliced(op, k, ops) for k in wanted]
        if op.name == ROW:
            return [*ops, _copy(rows[0], result, op)]
        return ops + self.joined(rows, op.integer("dimension"), result, op)

    def sliced(self, reader: Op, k: int, into: list[Op]) -> Var:
        stack = reader.operands[0]
        shape = stack.type.shape[1:]
        piece, row = (Var(next(self.ids), stack.type.shaped(each)) for each in ((1, *shape), shape))
        bounds = {"start_indices": (k, *[0] * len(shape)), "limit_indices": (k + 1, *shape)}
        taken = Op("stablehlo.slice", (stack,), (piece,), reader.stage, source=reader.source)
        into += taken.with_attrs(**bounds, strides=[1] * len(stack.type.shape)), _copy(piece, row, reader)
        return row

    def joined(self, rows: Sequence[Value], axis: int, result: Var, beside: Op) -> list[Op]:
        shape, ops = rows[0].type.shape, []
        if len(shape) < len(result.type.shape):
            kept = [k for k in range(len(shape) + 1) if k != axis]
            for row in rows:
                wider = Var(next(self.ids), row.type.shaped((*shape[:axis], 1, *shape[axis:])))
                op = Op(BROADCAST, (row,), (wider,), beside.stage, source=beside.source)
                ops.append(op.with_attrs(broadcast_dimensions=kept))
            rows = [op.results[0] for op in ops]
        join = Op("stablehlo.concatenate", tuple(rows), (result,), beside.stage, source=beside.source)
        return [*ops, join.with_attrs(dimension=axis)]
