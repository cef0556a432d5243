"""Trades ops for bytes. Where a fault needs some total of memory, larger arrays reach it with fewer ops."""

from collections.abc import Iterator
from functools import partial

from xlamin.program.graph import Program, variables
from xlamin.program.size import op_count
from xlamin.search.passes import cut, outputs
from xlamin.search.passes.base import Context, Move
from xlamin.search.passes.shapes import doubled
from xlamin.symptoms.run import MAPPED_BYTES

_FEW_OPS, _MANY_OPS = 15, 200  # above which a trial with larger arrays costs more than it is likely to gain
_COARSE = 10  # doubling pays only for a move that removes at least one op in this many


def enlarged(program: Program, *, last_resort: bool = False) -> Program | None:
    """Unless nothing else is left, single arrays stay under the size at which the baseline would page-fault too."""
    fits = max(var.type.bytes for var in variables(program)) <= MAPPED_BYTES / (1 if last_resort else 4)
    return doubled(program) if fits and not any(each.key for each in program.inputs) else None


def cut_with_larger_arrays(program: Program, context: Context) -> Iterator[Move]:
    def if_coarse(move: Move) -> Program | None:
        candidate = move()
        return candidate if candidate and _COARSE * (ops - op_count(candidate)) >= ops else None

    ops = op_count(program)
    if context.cramped and _FEW_OPS < ops <= _MANY_OPS and (larger := enlarged(program)):
        for moves_of in (outputs.drop_outputs, outputs.return_intermediate, outputs.drop_tail, cut.cut_runs):
            yield from (partial(if_coarse, move) for move in moves_of(larger, context))
