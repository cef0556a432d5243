"""Defines the ops of a sharded Program.

Each holds its own mesh, in one attribute, so that edits need know nothing of it.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from xlamin.program.graph import SHARD_MAP, Op, Program, Value, Var, walk
from xlamin.program.sharding.mesh import Axes, Dims, Mesh, used_axes

CONSTRAINT, AXIS_INDEX = "sdy.sharding_constraint", "xlamin.axis_index"
ALL_REDUCE, ALL_GATHER, ALL_TO_ALL = "stablehlo.all_reduce", "stablehlo.all_gather", "stablehlo.all_to_all"
REDUCE_SCATTER, PERMUTE = "stablehlo.reduce_scatter", "stablehlo.collective_permute"
COLLECTIVES = (ALL_REDUCE, ALL_GATHER, ALL_TO_ALL, REDUCE_SCATTER, PERMUTE)
PLACED = frozenset([CONSTRAINT, SHARD_MAP, AXIS_INDEX, *COLLECTIVES])


class Placement(Struct, frozen=True, omit_defaults=True):
    mesh: Mesh
    axes: Axes = ()  # a collective's; a shard_map's manual ones; for a constraint, those of the shard_map around it
    operands: tuple[Dims, ...] = ()
    results: tuple[Dims, ...] = ()
    groups: tuple[tuple[int, ...], ...] = ()  # of positions along `axes`, if not all in one; a permutation's pairs


@lru_cache(maxsize=4096)
def _decoded(text: str) -> Placement:
    return msgspec.json.decode(text, type=Placement)


def placement(op: Op) -> Placement:
    return _decoded(op.attr("placement"))


def placed(op: Op, where: Placement) -> Op:
    return op.with_attrs(placement=msgspec.json.encode(where).decode())


def placed_ops(program: Program) -> list[Op]:
    return [op for op in walk(program.ops) if op.name in PLACED]


def shard_maps(program: Program) -> list[Op]:
    return [op for op in placed_ops(program) if op.name == SHARD_MAP]


def meshes(program: Program) -> list[Mesh]:
    found = [each.sharding.mesh for each in program.inputs if each.sharding]
    return list(dict.fromkeys(found + [placement(op).mesh for op in placed_ops(program)]))


def device_count(program: Program) -> int:
    return max(map(math.prod, meshes(program)), default=1)


def sharding_weight(program: Program) -> int:
    """Counts what a reader must take in of the shardings: mesh axes, placed inputs, and split dimensions."""
    inputs = [each.sharding.dims for each in program.inputs if each.sharding]
    results = [dims for op in placed_ops(program) for dims in placement(op).results]
    return sum(map(len, meshes(program))) + len(inputs) + sum(len(used_axes(dims)) for dims in inputs + results)


def has_collective(op: Op) -> bool:
    return any(each.name in COLLECTIVES for each in walk([op]))


def copy(op: Op, value: Value, result: Var) -> Op:
    """Returns an op that does nothing, in the place of `op`. It keeps the result's id, until `prune` folds it away."""
    return Op("stablehlo.convert", (value,), (result,), op.stage, source=op.source)


def keeping(shard_map: Op, operands: Sequence[int], results: Sequence[int]) -> Op:
    """Returns the shard_map with only the operands and results at these positions."""
    (body,), where = shard_map.regions, placement(shard_map)
    body = replace(
        body, params=tuple(body.params[k] for k in operands), results=tuple(body.results[k] for k in results)
    )
    fewer = replace(
        shard_map,
        operands=tuple(shard_map.operands[k] for k in operands),
        results=tuple(shard_map.results[k] for k in results),
        regions=(body,),
    )
    dims = tuple(where.operands[k] for k in operands), tuple(where.results[k] for k in results)
    return placed(fewer, replace(where, operands=dims[0], results=dims[1]))
