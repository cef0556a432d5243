"""Edits the scalar function of a sort, a reduction or a scatter.

That changes its meaning, so it is only for a symptom that shows before the program runs. Under another, a reduction
that is not associative would pass for a wrong result.
"""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from xlamin.program.edit import swap_op
from xlamin.program.graph import CONTROL_FLOW, Block, Op, Program, Type, Var, next_id, reads, walk
from xlamin.program.prune import prune
from xlamin.program.sharding.ops import COLLECTIVES
from xlamin.search.passes.base import Context, Move, editable_ops


def _combining(program: Program) -> list[Op]:
    return [op for op in editable_ops(program) if op.name not in (*CONTROL_FLOW, *COLLECTIVES)]


def bypass_in_combiners(program: Program, context: Context) -> Iterator[Move]:
    """Replaces a value by an earlier one of its type: the first, which skips the most, or else one that it reads."""

    def bypasses(block: Block) -> Iterator[Move]:
        for position, op in reversed(list(enumerate(block.ops))):
            earlier = [*block.params, *(var for each in block.ops[:position] for var in each.results)]
            for result in op.results:
                first = [var for var in earlier if var.type == result.type][:1]
                for var in dict.fromkeys([*first, *(var for var in reads(op) if var.type == result.type)]):
                    yield partial(prune, program, {result: var})

    return (move for op in walk(_combining(program)) for region in op.regions for move in bypasses(region))


def trivial_combiners(program: Program, context: Context) -> Iterator[Move]:
    for op in _combining(program):
        for k, region in enumerate(op.regions):
            trivial = replace(region, ops=(), results=region.params[-len(region.results) :])
            if op.kind == "sort" or (op.kind == "select_and_scatter" and k == 0):
                less = Op("stablehlo.compare", region.params[:2], (Var(next_id(program), Type((), "bool")),), op.stage)
                less = less.with_attrs(comparison_direction="#stablehlo<comparison_direction LT>")
                trivial = replace(region, ops=(less,), results=less.results)
            if [value.type for value in trivial.results] == [value.type for value in region.results]:
                yield partial(
                    swap_op, program, op, [replace(op, regions=(*op.regions[:k], trivial, *op.regions[k + 1 :]))]
                )
