"""Measures how large a Program is, and tells when two are the same."""

import hashlib
import math
from collections.abc import Iterable
from typing import NamedTuple

from xlamin import policy
from xlamin.program.graph import (
    CASE,
    SCAN,
    SHARD_MAP,
    WHILE,
    Block,
    Literal,
    Op,
    Program,
    Value,
    Var,
    stages,
    variables,
    walk,
)
from xlamin.program.private import private_literals
from xlamin.program.sharding.ops import device_count, sharding_weight

_PLAIN_OPS = ("add", "subtract", "multiply", "negate")
PLAIN_RANGES = ((0, 1), (1, 2))
SHORT_CHAIN = 3  # so few repeats are better written out, where each can be reduced in its own way


class Size(NamedTuple):
    """Holds the measures by which the search orders programs, the most important first."""

    ops: int  # a chain's body counts at most SHORT_CHAIN times
    real_inputs: int
    devices: int
    inputs: int
    outputs: int
    stages: int
    shardings: int
    trips: int
    bytes: int
    axes: int
    oddities: int  # ops, constants and ranges that could be plainer

    @property
    def essence(self) -> tuple[int, int]:
        """Returns what a reader of the repro minds most: its ops, and how much of the user's data it holds."""
        return self.ops, self.real_inputs


def op_weight(op: Op) -> int:
    """Returns how many StableHLO ops the op stands for, leaving out those of its regions."""
    values = (*op.operands, *(result for region in op.regions for result in region.results))
    weight = 1 + sum(isinstance(value, Literal) for value in values)
    if (
        op.name == SCAN and not op.is_chain
    ):  # its counter, and the slicing of each array that it steps through or stacks
        weight += 5 + sum(1 + len(value.type.shape) for value in op.operands[op.carries :])
        weight += sum(3 + len(value.type.shape) for value in op.results[op.carries :])
    return weight


def op_count(program: Program) -> int:
    return _weight(program.ops, math.inf) + sum(each.captured for each in program.inputs)


def ops_to_read(program: Program) -> int:
    """Returns how many ops a reader must take in, counting a chain's body once."""
    return _weight(program.ops, 1)


def written_weight(ops: Iterable[Op]) -> int:
    return _weight(ops, SHORT_CHAIN)


def _weight(ops: Iterable[Op], most_repeats: float) -> int:
    total = 0
    for op in ops:
        repeats = int(min(op.integer("length"), most_repeats)) if op.is_chain else 1
        total += op_weight(op) + sum(repeats * _weight(region.ops, most_repeats) for region in op.regions)
    return total


def _stage_lengths(ops: Iterable[Op]) -> list[int]:
    """Returns the number of ops in each stage as it is written, so with a chain's body once."""
    lengths = []
    for run in stages(op for op in ops if not op.is_python):
        lengths += _stage_lengths(run[0].regions[0].ops) if run[0].stage.is_loop else [len(run)]
    return lengths


def size(program: Program) -> Size:
    ops = list(walk(program.ops))
    odd_ops = sum(op.kind not in _PLAIN_OPS for op in ops)
    odd_constants = sum(len(v.text) > 5 for op in ops for v in op.operands if isinstance(v, Literal))
    return Size(
        ops=written_weight(program.ops) + sum(each.captured for each in program.inputs),
        real_inputs=sum(each.key is not None for each in program.inputs) + len(private_literals(program.ops)),
        devices=device_count(program),
        inputs=len(program.inputs),
        outputs=len(program.outputs),
        stages=len(_stage_lengths(program.ops)),
        shardings=sharding_weight(program),
        trips=sum(op.integer("length") for op in ops if op.name == SCAN),
        bytes=sum(var.type.bytes for var in variables(program)),
        axes=sum(len(var.type.shape) for var in variables(program)),
        oddities=odd_ops + odd_constants + sum((each.low, each.high) not in PLAIN_RANGES for each in program.inputs),
    )


def host_dispatches(ops: Iterable[Op], while_trips: int = 10) -> int:
    """Returns about how many ops run if loops are driven from the host.

    A loop of unknown length counts `while_trips` times.
    """

    def cost(op: Op) -> int:
        inner = [host_dispatches(region.ops, while_trips) + len(region.params) for region in op.regions]
        trips = (
            op.integer("length") if op.name == SCAN else while_trips if op.name == WHILE else int(op.name == SHARD_MAP)
        )
        return 1 + (max(inner) if op.name == CASE else trips * sum(inner))

    return sum(map(cost, ops))


def fingerprint(program: Program, *, structure_only: bool = False) -> str:
    """Returns a hash that is equal for programs that differ only in names and ids.

    With `structure_only`, they may differ in data and stages too.
    """
    numbers: dict[Var, int] = {}

    def value(each: Value) -> object:
        if isinstance(each, Literal):
            return Literal(each.text, each.type)
        return numbers.setdefault(each, len(numbers)), each.type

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
        parts += [(value(each.var), each.sharding) for each in program.inputs if each.sharding]
        parts += (each.cycle for each in program.inputs if each.cycle)
        parts += _stage_lengths(program.ops)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def is_too_large(program: Program) -> bool:
    """Returns whether its script would be more than a maintainer cares to read."""
    return ops_to_read(program) > policy.FEW_OPS
