"""Finds the constants of a Program that may be the user's data, and puts other numbers in their place."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from xlamin.program.edit import map_ops, map_values
from xlamin.program.graph import Literal, Op, Program, Value, walk
from xlamin.program.numbers import is_plain, stand_in
from xlamin.program.parse import CONSTANT
from xlamin.program.spelling import parse_dense, parse_type, spell_dense
from xlamin.program.values import seeded


def private_literals(ops: Iterable[Op]) -> list[Literal]:
    used = (value for op in walk(ops) for part in (op.operands, *(r.results for r in op.regions)) for value in part)
    return list(dict.fromkeys(value for value in used if isinstance(value, Literal) and value.private))


def literal_stand_in(literal: Literal) -> Literal:
    number = literal.number
    return Literal.of(stand_in(abs(number) if isinstance(number, complex) else number), literal.type.dtype)


def constant_stand_in(text: str) -> str:
    """Returns a `dense<...>` attribute as it is if its numbers are plain, and otherwise one that is all twos."""
    type = parse_type(text.rpartition(" : ")[2])
    if type.kind != "bool" and all(is_plain(each.item()) for each in parse_dense(text, type).flat):
        return text
    return spell_dense(np.full(type.shape, 2, type.numpy), type)


def without_private_constants(program: Program) -> Program:
    """Returns the program with stand-ins for all the data that XLA would compile in. Its arguments stay."""

    def with_other_literal(value: Value) -> Value:
        return literal_stand_in(value) if isinstance(value, Literal) and value.private else value

    def with_other_array(op: Op) -> list[Op]:
        return [op.with_attrs(value=constant_stand_in(op.attr("value"))) if op.name == CONSTANT else op]

    inputs = tuple(seeded(each) if each.captured and each.key else each for each in program.inputs)
    return map_ops(map_values(replace(program, inputs=inputs), with_other_literal), with_other_array)
