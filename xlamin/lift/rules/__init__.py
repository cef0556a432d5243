"""One small rule an op. An op with no rule is embedded as StableHLO, so that there is always a repro."""

from xlamin.lift.rules import control, elementwise, helpers, indexing, linear, movement, reductions, sharding
from xlamin.lift.rules.embed import embed
from xlamin.lift.writer import Module

_TABLES = (control, elementwise, helpers, indexing, linear, movement, reductions, sharding)
RULES = {name: rule for table in _TABLES for name, rule in table.RULES.items()}


def new_module(*, x64: bool, portable: bool = False, scoped: bool = False) -> Module:
    return Module(RULES, embed, x64=x64, portable=portable, scoped=scoped)
