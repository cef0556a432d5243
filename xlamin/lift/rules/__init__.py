"""One small rule an op. An op with no rule is embedded as StableHLO, so that there is always a repro."""

from xlamin.lift.rules import control, elementwise, indexing, linear, movement, reductions
from xlamin.lift.rules.embed import embed
from xlamin.lift.writer import Module

RULES = control.RULES | elementwise.RULES | indexing.RULES | linear.RULES | movement.RULES | reductions.RULES


def new_module(*, x64: bool, portable: bool = False) -> Module:
    return Module(RULES, embed, x64=x64, portable=portable)
