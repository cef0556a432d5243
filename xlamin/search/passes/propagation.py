"""Guesses how XLA shards each value, so that an input which stands in for one can lie on the devices as it did."""

from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from xlamin.program.axes.ties import Axis, tied_axes
from xlamin.program.edit import StandIns
from xlamin.program.graph import Input, Program, Value, walk
from xlamin.program.sharding import ops as sharded
from xlamin.program.sharding.mesh import Axes, Mesh, Sharding, span, used_axes


def sharded_alike(stand_ins: StandIns, program: Program) -> StandIns:
    return lambda wanted: [_placed(each, _splits(program)) for each in stand_ins(wanted)]


def _placed(each: Input, splits: dict[Axis, tuple[Mesh, Axes]]) -> Input:
    found = [splits.get((each.var, dim)) for dim in range(len(each.var.type.shape))]
    if not any(found):
        return each
    mesh, dims = next(filter(None, found))[0], list[Axes | None]()
    for size, split in zip(each.var.type.shape, found):
        axes = split[1] if split and split[0] == mesh else ()
        dims.append(axes if size % span(mesh, axes) == 0 and used_axes(tuple(dims)).isdisjoint(axes) else ())
    return replace(each, sharding=Sharding(mesh, tuple(dims))) if any(dims) else each


def _stated(program: Program) -> Iterator[tuple[Value, Sharding]]:
    yield from ((each.var, each.sharding) for each in program.inputs if each.sharding)
    for op in sharded.placed_ops(program):
        where = sharded.placement(op)
        for value, dims in (*zip(op.operands, where.operands), *zip(op.results, where.results)):
            yield value, Sharding(where.mesh, dims)


@lru_cache(maxsize=1)
def _splits(program: Program) -> dict[Axis, tuple[Mesh, Axes]]:
    """Returns the mesh and the mesh axes that split each dimension, as far as they can be guessed.

    A dimension is split as the program states, or else as the first split one that is tied to it. Values made within a
    shard_map are not split.
    """
    stated = {
        (value, dim): (sharding.mesh, axes)
        for value, sharding in _stated(program)
        for dim, axes in enumerate(sharding.dims)
        if axes is not None
    }
    splits: dict[Axis, tuple[Mesh, Axes]] = {}
    if stated:
        for tied in tied_axes(program):
            if first := next((split for axis, split in stated.items() if axis in tied and split[1]), None):
                splits |= dict.fromkeys(tied, first)
    bodies = [op.regions[0] for op in sharded.shard_maps(program)]
    inner = [op for body in bodies for op in walk(body.ops)]
    local: set[Value] = {var for op in inner for var in op.results}
    local.update(var for op in inner for region in op.regions for var in region.params)
    return {axis: split for axis, split in (splits | stated).items() if axis[0] not in local}
