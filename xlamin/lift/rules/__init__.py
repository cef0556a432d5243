"""Gathers the rules, each of which writes one kind of op as Python.

An op with no rule is embedded as StableHLO, so that there is always a repro.
"""

from functools import partial

from xlamin.lift.rules import control, elementwise, helpers, indexing, linear, movement, reductions, sharding
from xlamin.lift.rules.embed import VERBATIM, embed
from xlamin.lift.writer import Module, Rule, Writer, Written
from xlamin.program.graph import Op
from xlamin.program.parse import CONSTANT


def _unless_verbatim(rule: Rule, op: Op, w: Writer) -> Written:
    return None if op.flag(VERBATIM) else rule(op, w)


def _if_understood(rule: Rule, understood: list[str], op: Op, w: Writer) -> Written:
    """Applies the rule, unless the op has an attribute that it does not read, or a constant op in a region.

    Such an attribute could change the meaning. One with a dialect's prefix cannot, and is let through.
    """
    if any(name not in understood and "." not in name for name, _ in op.attrs):
        return None
    if any(each.name == CONSTANT for region in op.regions for each in region.ops):
        return None
    return _unless_verbatim(rule, op, w)


_TABLES = (control, helpers, sharding)
_TABLES_WITH_ATTRIBUTES = (elementwise, indexing, linear, movement, reductions)
RULES: dict[str, Rule] = {
    **{name: partial(_unless_verbatim, rule) for table in _TABLES for name, rule in table.RULES.items()},
    **{
        name: partial(_if_understood, rule, table.ATTRIBUTES.split())
        for table in _TABLES_WITH_ATTRIBUTES
        for name, rule in table.RULES.items()
    },
}


def new_module(*, x64: bool, portable: bool = False, scoped: bool = False) -> Module:
    return Module(RULES, embed, x64=x64, portable=portable, scoped=scoped)
