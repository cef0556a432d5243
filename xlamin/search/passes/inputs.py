"""Leaves a program with fewer inputs, and fewer of them the user's own."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from xlamin.program.graph import Input, Program, walk
from xlamin.program.numbers import stand_in
from xlamin.program.prune import prune
from xlamin.program.values import seeded
from xlamin.search.passes.base import Context, Move, halves

_SPECIAL_FLOATS = ("nan", "inf", "-inf", "-0.0")


def change_inputs(program: Program, chosen: Sequence[Input], change: Callable[[Input], Input]) -> Program:
    return replace(program, inputs=tuple(change(each) if each in chosen else each for each in program.inputs))


def _released(each: Input) -> Input:
    return replace(each, captured=False)


def _real(program: Program) -> list[Input]:
    return [each for each in program.inputs if each.key]


def seed_all(program: Program, context: Context) -> Iterator[Move]:
    """Replaces the user's data by seeded random values of about its range: all of it, or else all but the scalars."""
    yield partial(change_inputs, program, _real(program), seeded)
    yield partial(change_inputs, program, [each for each in _real(program) if each.var.type.shape], seeded)


def seed_each(program: Program, context: Context) -> Iterator[Move]:
    for part in halves(_real(program)):
        yield partial(change_inputs, program, part, seeded)


def plain_values(program: Program, context: Context) -> Iterator[Move]:
    """Replaces an input of the user's by a round constant, or by special values such as NaN.

    It serves a fault that random values lose, because it needs a NaN, a zero or the like.
    """
    for each in _real(program):
        for change in _plain_forms(each):
            yield partial(change_inputs, program, [each], change)


def _plain_forms(each: Input) -> Iterator[Callable[[Input], Input]]:
    type = each.var.type
    for number in dict.fromkeys([*(stand_in(bound) for bound in (each.high, each.low) if bound), 0, 1]):
        if type.kind != "bool" or number < 2:
            yield partial(replace, key=None, low=number, high=number)
    if type.kind == "float":
        cycles: list[tuple[str, ...]] = [(special,) for special in _SPECIAL_FLOATS]
        if type.shape:
            cycles += [(special, "1.0") for special in (*_SPECIAL_FLOATS, "0.0")]
        for cycle in cycles:
            yield partial(replace, key=None, low=0, high=1, cycle=cycle)


def release_all(program: Program, context: Context) -> Iterator[Move]:
    """Makes captured arrays arguments."""
    yield partial(change_inputs, program, program.inputs, _released)


def release_each(program: Program, context: Context) -> Iterator[Move]:
    for part in halves([each for each in program.inputs if each.captured]):
        yield partial(change_inputs, program, part, _released)


def merge_inputs(program: Program, context: Context) -> Iterator[Move]:
    def merge(part: Sequence[Input]) -> Program:
        kept = max(part, key=lambda each: (each.low != each.high, each.low))  # the safest as a divisor
        renamed = change_inputs(program, [kept], lambda each: replace(each, name="x"))  # it stands for several now
        return prune(renamed, {each.var: kept.var for each in part if each != kept})

    last_use = {value: (op.name, k) for op in walk(program.ops) for k, value in enumerate(op.operands)}
    alike = defaultdict(list)
    for each in program.inputs:
        alike[each.var.type, each.captured, each.donated].append(each)
    for group in alike.values():
        # Where merging all lets XLA share work that the fault needs, those in one role may still be merged.
        roles = defaultdict(list)
        for each in group:
            roles[last_use.get(each.var)].append(each)
        larger = [group, *sorted(roles.values(), key=len, reverse=True), *halves(group)[1:]]
        parts = [part for part in larger if len(part) > 2] + [list(pair) for pair in zip(group, group[1:])]
        yield from (partial(merge, part) for part in parts)
