"""Joins neighbouring stages, so that the baseline differs from the suspect only where it has to."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from xlamin.program.graph import Op, Program, stages
from xlamin.search.passes.base import Context, Move, halves

_FEW_STAGES = 6  # these read better as plain jnp calls than as jitted helpers
_HELPER_OPS = 4  # a stage of more is seldom one jnp call


def merge_stages(program: Program, context: Context) -> Iterator[Move]:
    def merge(part: Sequence[tuple[Op, ...]]) -> Program:
        ids, stage = {run[0].stage.id for run in part}, replace(part[0][0].stage, name="part", is_loop=False)
        return replace(program, ops=tuple(replace(op, stage=stage) if op.stage.id in ids else op for op in program.ops))

    runs = stages(program.ops)
    has_helpers = sum(len(run) > _HELPER_OPS for run in runs) > 1
    if len(runs) > (2 if has_helpers else _FEW_STAGES) and not program.twins:
        yield partial(merge, runs[:-1])
        yield partial(merge, runs[1:])
        yield from (partial(merge, part) for part in halves(runs)[1:15] if len(part) > 1)
