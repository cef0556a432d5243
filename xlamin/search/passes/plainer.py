"""Makes ops, constants and input values plainer. Any of them could be the fault, so each is a move to test."""

import math
from collections.abc import Container, Iterator
from functools import partial
from itertools import islice

from msgspec.structs import replace

from xlamin.program.edit import map_values, swap_op
from xlamin.program.graph import Input, Literal, Program, Value
from xlamin.program.private import literal_stand_in, private_literals
from xlamin.program.size import PLAIN_RANGES
from xlamin.search.passes.base import Context, Move, editable_ops, halves
from xlamin.search.passes.inputs import change_inputs

_REPLACEABLE = ("atan2", "power", "remainder")


def plain_ranges(program: Program, context: Context) -> Iterator[Move]:
    def within(low: int, high: int, each: Input) -> Input:
        return replace(each, low=low, high=high)

    floats = [each for each in program.inputs if each.var.type.kind == "float" and not each.key]
    if any((each.low, each.high) not in PLAIN_RANGES for each in floats):
        for low, high in PLAIN_RANGES[::-1] if all(each.low > 0 for each in floats) else PLAIN_RANGES:
            yield partial(change_inputs, program, floats, partial(within, low, high))


def hide_constants(program: Program, context: Context) -> Iterator[Move]:
    """Puts round numbers in place of the constants that may be the user's data."""

    def hidden(chosen: Container[Literal], value: Value) -> Value:
        return literal_stand_in(value) if isinstance(value, Literal) and value in chosen else value

    for part in halves(private_literals(program.ops)):
        yield partial(map_values, program, partial(hidden, set(part)))


def hide_all_constants(program: Program, context: Context) -> Iterator[Move]:
    return islice(hide_constants(program, context), 1)


def round_constants(program: Program, context: Context) -> Iterator[Move]:
    def rounded(value: Value) -> Value:
        if isinstance(value, Literal) and value.type.kind == "float" and not value.private:
            number = float(value.text)
            return Literal.of(float(f"{number:.2g}"), value.type.dtype) if math.isfinite(number) else value
        return value

    if not program.twins:
        yield partial(map_values, program, rounded)


def plain_ops(program: Program, context: Context) -> Iterator[Move]:
    for op in editable_ops(program):
        if op.kind in _REPLACEABLE:
            yield partial(swap_op, program, op, [replace(op, name="stablehlo.multiply", attrs=())])
