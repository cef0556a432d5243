"""How large a Program is, and when two are the same."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from xlamin.program.graph import CASE, SCAN, WHILE, Block, Literal, Op, Program, Value, Var, stages, variables, walk

_PLAIN_OPS = ("add", "subtract", "multiply", "negate")
PLAIN_RANGES = ((0, 1), (1, 2))


class Size(NamedTuple):
    """The one ordering of the search."""

    ops: int
    real_inputs: int
    inputs: int
    outputs: int
    stages: int
    trips: int
    bytes: int
    axes: int
    oddities: int  # ops, constants and ranges that could be plainer

    @property
    def essence(self) -> tuple[int, int]:
        """What a reader of the repro minds most."""
        return self.ops, self.real_inputs


def op_weight(op: Op) -> int:
    """The StableHLO ops that it stands for, leaving out those of its regions."""
    values = (*op.operands, *(result for region in op.regions for result in region.results))
    weight = 1 + sum(isinstance(value, Literal) for value in values)
    if op.name == SCAN:  # its counter, and the slicing of each array that it steps through or stacks
        weight += 5 + sum(1 + len(value.type.shape) for value in op.operands[op.carries :])
        weight += sum(3 + len(value.type.shape) for value in op.results[op.carries :])
    return weight


def op_count(program: Program) -> int:
    return sum(map(op_weight, walk(program.ops))) + sum(each.captured for each in program.inputs)


def size(program: Program) -> Size:
    ops = list(walk(program.ops))
    odd_ops = sum(op.kind not in _PLAIN_OPS for op in ops)
    odd_constants = sum(len(v.text) > 5 for op in ops for v in op.operands if isinstance(v, Literal))
    return Size(
        ops=op_count(program),
        real_inputs=sum(each.key is not None for each in program.inputs),
        inputs=len(program.inputs),
        outputs=len(program.outputs),
        stages=len(stages(program.ops)),
        trips=sum(op.integer("length") for op in ops if op.name == SCAN),
        bytes=sum(var.type.bytes for var in variables(program)),
        axes=sum(len(var.type.shape) for var in variables(program)),
        oddities=odd_ops + odd_constants + sum((each.low, each.high) not in PLAIN_RANGES for each in program.inputs),
    )


def host_dispatches(ops: Iterable[Op]) -> int:
    """About how many ops run if loops are driven from the host. A loop of unknown length counts ten trips."""

    def cost(op: Op) -> int:
        inner = [host_dispatches(region.ops) + len(region.params) for region in op.regions]
        trips = op.integer("length") if op.name == SCAN else 10 if op.name == WHILE else 0
        return 1 + (max(inner) if op.name == CASE else trips * sum(inner))

    return sum(map(cost, ops))


def fingerprint(program: Program, *, structure_only: bool = False) -> str:
    """Equal for programs that differ only in names and ids. With `structure_only`, in data and stages too."""
    numbers: dict[Var, int] = {}

    def value(each: Value) -> object:
        return each if isinstance(each, Literal) else (numbers.setdefault(each, len(numbers)), each.type)

    def block(each: Block) -> object:
        params = [value(param) for param in each.params]
        ops = [
            (op.name, op.attrs, [*map(value, op.operands + op.results)], [*map(block, op.regions)]) for op in each.ops
        ]
        return params, ops, [value(result) for result in each.results]

    parts: list[object] = [block(Block((), program.ops, program.body.results)), len(program.twins)]
    if not structure_only:
        parts += [
            (value(each.var), each.low, each.high, each.key, each.captured, each.donated) for each in program.inputs
        ]
        parts += map(len, stages(program.ops))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
