"""Computes a few elements of a large elementwise result again from its inputs, so that the result need not be kept."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from xlamin.baselines.respellings.base import Graph, Rule
from xlamin.lift.rules import elementwise
from xlamin.program.graph import BROADCAST, Op, Value, Var

_LEAST_SHRINKING = 64


@dataclass(frozen=True)
class SliceFirst:
    made: dict[Value, Op]

    def ops(self, op: Op, ids: Iterator[int]) -> list[Op]:
        new: list[Op] = []
        parts: dict[Value, Value] = {}

        def part_of(whole: Value, result: Var | None = None) -> Value:
            if whole.type.shape and whole not in parts:
                maker, result = self.made.get(whole), result or Var(next(ids), whole.type.shaped(op.type.shape))
                if maker and (_is_elementwise(maker) or (maker.name == BROADCAST and not maker.operands[0].type.shape)):
                    new.append(replace(maker, operands=tuple(map(part_of, maker.operands)), results=(result,)))
                else:
                    new.append(replace(op, operands=(whole, *op.operands[1:]), results=(result,)))
                parts[whole] = result
            return parts.get(whole, whole)

        part_of(op.operands[0], op.results[0])
        return [replace(each, stage=op.stage) for each in new]


def _is_elementwise(op: Op) -> bool:
    return op.name in elementwise.RULES and all(value.type.shape in ((), op.type.shape) for value in op.operands)


def _match(op: Op, graph: Graph) -> SliceFirst | None:
    maker = graph.made.get(op.operands[0]) if op.kind in ("slice", "dynamic_slice", "gather") else None
    if not (maker and _is_elementwise(maker)):
        return None
    return (
        SliceFirst(graph.made) if _LEAST_SHRINKING * math.prod(op.type.shape) <= math.prod(maker.type.shape) else None
    )


RULE = Rule("slice-first", "the few elements that are read computed again", _match)
