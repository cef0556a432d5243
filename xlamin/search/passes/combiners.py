"""Empties the scalar function of a sort, a reduction or a scatter. That changes its meaning, so only a test of the text
may have it: under another symptom, a reduction that is not associative would pass for a wrong result."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from xlamin.program.edit import swap_op
from xlamin.program.graph import CONTROL_FLOW, Op, Program, Type, Var, next_id
from xlamin.search.passes.base import Context, Move, editable_ops


def trivial_combiners(program: Program, context: Context) -> Iterator[Move]:
    for op in editable_ops(program):
        for k, region in enumerate(op.regions if op.name not in CONTROL_FLOW else ()):
            trivial = replace(region, ops=(), results=region.params[-len(region.results) :])
            if op.kind == "sort" or (op.kind == "select_and_scatter" and k == 0):
                less = Op("stablehlo.compare", region.params[:2], (Var(next_id(program), Type((), "bool")),), op.stage)
                less = less.with_attrs(comparison_direction="#stablehlo<comparison_direction LT>")
                trivial = replace(region, ops=(less,), results=less.results)
            if [value.type for value in trivial.results] == [value.type for value in region.results]:
                yield partial(
                    swap_op, program, op, [replace(op, regions=(*op.regions[:k], trivial, *op.regions[k + 1 :]))]
                )
