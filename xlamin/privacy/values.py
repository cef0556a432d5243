"""Marks the literals that are not public, and rounds the ranges of seeded inputs."""

from collections.abc import Iterable

from msgspec.structs import replace

from xlamin.privacy.public import Public
from xlamin.program.edit import map_ops
from xlamin.program.graph import Input, Literal, Op, Program, Value
from xlamin.program.numbers import is_round
from xlamin.program.values import seeded


def with_public_values(program: Program, public: Public) -> Program:
    """Returns the program with every other literal marked. The search replaces such a one, or it goes to `inputs.npz`.

    Arrays need no mark: one that is not a plain number repeated is only ever held in the store.
    """

    def marked(values: Iterable[Value], op: Op | None) -> tuple[Value, ...]:
        return tuple(
            replace(value, private=not public.has_literal(value, op)) if isinstance(value, Literal) else value
            for value in values
        )

    def with_marks(op: Op) -> list[Op]:
        regions = tuple(replace(region, results=marked(region.results, op)) for region in op.regions)
        return [replace(op, operands=marked(op.operands, op), regions=regions)]

    inputs = tuple(_with_public_range(each, public) for each in program.inputs)
    return Program(inputs, map_ops(program, with_marks).ops, marked(program.outputs, None), marked(program.twins, None))


def _with_public_range(each: Input, public: Public) -> Input:
    """Returns the input with a range that a script may spell. That of the user's own array is never spelled."""
    bounds = each.low, each.high
    is_public = all(is_round(bound) or is_round(bound + 1) or public.is_structure(bound) for bound in bounds)
    return each if each.key or is_public else seeded(each)
