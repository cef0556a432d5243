"""Converts between StableHLO's counted `while` and the Program's `scan`, and limits a loop's trips."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from xlamin.program.edit import map_ops
from xlamin.program.graph import (
    BROADCAST,
    SCAN,
    WHILE,
    Block,
    Literal,
    Op,
    Program,
    Type,
    Value,
    Var,
    free_vars,
    producers,
    reads,
    walk,
)

_INDEX, _FLAG = Type((), "int32"), Type((), "bool")
_ZERO = Literal.of(0, "int32")


def raise_scans(program: Program) -> Program:
    return map_ops(program, lambda op: [_as_scan(op) if op.name == WHILE else op])


def is_counter(body: Block, k: int) -> bool:
    """Returns whether carry `k` is an integer that goes up by one in each trip."""
    param, step = body.params[k], producers(body.ops).get(body.results[k])
    one = Literal.of(1, param.type.dtype)
    return param.type.kind == "int" and step is not None and step.kind == "add" and step.operands == (param, one)


def has_stuck_loop(program: Program) -> bool:
    """Returns whether a `while` has a condition that reads none of its carries, so that it never runs or never ends."""
    conditions = (op.regions[0] for op in walk(program.ops) if op.name == WHILE)
    return any(set(each.params).isdisjoint(free_vars(Block((), each.ops, each.results))) for each in conditions)


def _as_scan(loop: Op) -> Op:
    condition, body = loop.regions
    if len(condition.ops) != 1 or condition.ops[0].enum("comparison_direction") != "LT":
        return loop
    counter, bound = condition.ops[0].operands
    if counter not in condition.params or not isinstance(bound, Literal):
        return loop
    k = condition.params.index(counter)
    start = loop.operands[k]
    if not isinstance(start, Literal) or not is_counter(body, k) or int(bound.text) <= int(start.text):
        return loop
    length, made, outside = int(bound.text) - int(start.text), producers(body.ops), free_vars(body)
    uses = Counter([*(var for op in body.ops for var in reads(op)), *body.results])

    def takes_row(op: Op | None, kind: str, row: Value) -> bool:
        if op is None or op.kind != kind or start.number != 0 or not op.operands[0].type.shape:
            return False
        whole = op.operands[0].type.shape
        return whole[0] == length and row.type.shape == (1, *whole[1:]) and op.operands[-len(whole)] == body.params[k]

    steps: dict[Op, Value] = {}
    for op in body.ops:
        if op.kind == "reshape" and op.type.shape == op.operands[0].type.shape[1:]:
            taken = made.get(op.operands[0])
            if taken and takes_row(taken, "dynamic_slice", op.operands[0]) and taken.operands[0] in outside:
                steps[op] = taken.operands[0]
    stacks: dict[int, Value] = {}
    for j, (param, result) in enumerate(zip(body.params, body.results)):
        update = made.get(result)
        if update and len(update.operands) > 2 and takes_row(update, "dynamic_update_slice", update.operands[1]):
            row = made.get(update.operands[1])
            in_order = row and row.ints("broadcast_dimensions") == tuple(range(1, len(param.type.shape)))
            if row and in_order and row.name == BROADCAST and row.operands[0].type.shape == param.type.shape[1:]:  # noqa: SIM102
                if update.operands[0] == param and uses[param] == uses[result] == 1:
                    stacks[j] = row.operands[0]
    carried = [j for j in range(len(body.params)) if j not in stacks]
    filled = {body.results[j] for j in stacks}
    body = Block(
        (*(body.params[j] for j in carried), *(op.results[0] for op in steps)),
        tuple(op for op in body.ops if op not in steps and op.results[0] not in filled),
        (*(body.results[j] for j in carried), *stacks.values()),
    )
    operands = (*(loop.operands[j] for j in carried), *steps.values())
    results = tuple(loop.results[j] for j in (*carried, *stacks))
    scan = replace(loop, name=SCAN, operands=operands, results=results, regions=(body,), attrs=())
    return scan.with_attrs(length=length, carries=len(carried))


def as_while(scan: Op, ids: Iterator[int]) -> list[Op]:
    """Returns the scan as plain StableHLO ops, as JAX lowers it."""

    def fresh(type: Type) -> Var:
        return Var(next(ids), type)

    def emit(
        into: list[Op], kind: str, operands: tuple[Value, ...], result: Var, **attrs: tuple[int, ...] | str
    ) -> Var:
        into.append(Op(f"stablehlo.{kind}", operands, (result,), scan.stage, source=scan.source).with_attrs(**attrs))
        return result

    def row_at(whole: Type) -> tuple[Value, ...]:
        return (index, *[_ZERO] * (len(whole.shape) - 1))

    (body,), carries, index = scan.regions, scan.carries, fresh(_INDEX)
    before: list[Op] = []
    inner: list[Op] = []
    for whole, param in zip(scan.operands[carries:], body.params[carries:]):
        row = fresh(param.type.shaped((1, *param.type.shape)))
        emit(inner, "dynamic_slice", (whole, *row_at(whole.type)), row, slice_sizes=row.type.shape)
        emit(inner, "reshape", (row,), param)
    inner += body.ops
    empty, params, filled = [], [], []
    for stack, value in zip(scan.results[carries:], body.results[carries:]):
        zero, row = Literal.of(0, stack.type.dtype), fresh(value.type.shaped((1, *value.type.shape)))
        empty.append(emit(before, "broadcast_in_dim", (zero,), fresh(stack.type), broadcast_dimensions=()))
        params.append(fresh(stack.type))
        emit(inner, "broadcast_in_dim", (value,), row, broadcast_dimensions=tuple(range(1, len(row.type.shape))))
        filled.append(emit(inner, "dynamic_update_slice", (params[-1], row, *row_at(stack.type)), fresh(stack.type)))
    following = emit(inner, "add", (index, Literal.of(1, "int32")), fresh(_INDEX))
    body = Block((index, *body.params[:carries], *params), tuple(inner), (following, *body.results[:carries], *filled))
    tested, test = tuple(fresh(param.type) for param in body.params), list[Op]()
    bound, less = Literal.of(scan.integer("length"), "int32"), "#stablehlo<comparison_direction LT>"
    more = emit(test, "compare", (tested[0], bound), fresh(Type((), "bool")), comparison_direction=less)
    operands, results = (_ZERO, *scan.operands[:carries], *empty), (fresh(_INDEX), *scan.results)
    regions = (Block(tested, tuple(test), (more,)), body)
    return [*before, replace(scan, name=WHILE, operands=operands, results=results, regions=regions, attrs=())]


def with_trip_limit(loop: Op, trips: int, ids: Iterator[int]) -> Op:
    """Returns the while loop with a counter that ends it after so many trips."""

    def made(kind: str, operands: tuple[Value, ...], type: Type) -> Op:
        return Op(f"stablehlo.{kind}", operands, (Var(next(ids), type),), loop.stage, source=loop.source)

    (test, body), (tested, counted, last) = loop.regions, (Var(next(ids), _INDEX) for _ in range(3))
    below = made("compare", (tested, Literal.of(trips, "int32")), _FLAG)
    below = below.with_attrs(comparison_direction="#stablehlo<comparison_direction LT>")
    both = made("and", (*test.results, *below.results), _FLAG)
    step = made("add", (counted, Literal.of(1, "int32")), _INDEX)
    regions = (
        Block((*test.params, tested), (*test.ops, below, both), both.results),
        Block((*body.params, counted), (*body.ops, step), (*body.results, *step.results)),
    )
    return replace(
        loop, operands=(*loop.operands, Literal.of(0, "int32")), results=(*loop.results, last), regions=regions
    )


def with_first_rows(scan: Op, trips: int, ids: Iterator[int]) -> list[Op]:
    """Returns slices of what the scan steps through, and then the scan that reads and gives only so many rows."""

    def fewer_rows(whole: Value) -> Var:
        return Var(next(ids), whole.type.shaped((trips, *whole.type.shape[1:])))

    def sliced(whole: Value) -> Op:
        rows, rank = fewer_rows(whole), len(whole.type.shape)
        op = Op("stablehlo.slice", (whole,), (rows,), scan.stage, source=scan.source)
        return op.with_attrs(start_indices=[0] * rank, limit_indices=rows.type.shape, strides=[1] * rank)

    carries = scan.carries
    slices = [*map(sliced, scan.operands[carries:])]
    operands = (*scan.operands[:carries], *(op.results[0] for op in slices))
    results = (*scan.results[:carries], *map(fewer_rows, scan.results[carries:]))
    return [*slices, replace(scan, operands=operands, results=results).with_attrs(length=trips)]
