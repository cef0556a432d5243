"""Plainer ops, constants and input values. Any of them could be the fault, so each is a move to test."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from xlamin.program.edit import map_ops, swap_op
from xlamin.program.graph import Input, Literal, Op, Program, Value
from xlamin.program.size import PLAIN_RANGES
from xlamin.search.passes.base import Context, Move, editable_ops
from xlamin.search.passes.inputs import change_inputs

_REPLACEABLE = ("atan2", "power", "remainder")


def plain_ranges(program: Program, context: Context) -> Iterator[Move]:
    def within(low: int, high: int, each: Input) -> Input:
        return replace(each, low=low, high=high)

    floats = [each for each in program.inputs if each.var.type.kind == "float" and not each.key]
    if any((each.low, each.high) not in PLAIN_RANGES for each in floats):
        for low, high in PLAIN_RANGES[::-1] if all(each.low > 0 for each in floats) else PLAIN_RANGES:
            yield partial(change_inputs, program, floats, partial(within, low, high))


def round_constants(program: Program, context: Context) -> Iterator[Move]:
    def rounded(value: Value) -> Value:
        if isinstance(value, Literal) and value.type.kind == "float":
            return Literal.of(float(f"{value.number:.2g}"), value.type.dtype)
        return value

    def in_op(op: Op) -> list[Op]:
        return [replace(op, operands=tuple(map(rounded, op.operands)))]

    if not program.twins:
        yield partial(map_ops, program, in_op)


def plain_ops(program: Program, context: Context) -> Iterator[Move]:
    for op in editable_ops(program):
        if op.kind in _REPLACEABLE:
            yield partial(swap_op, program, op, [replace(op, name="stablehlo.multiply", attrs=())])
