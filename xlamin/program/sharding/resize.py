"""Moves a Program to a smaller mesh."""

import itertools

from msgspec.structs import replace

from xlamin.program.edit import map_ops
from xlamin.program.graph import SHARD_MAP, Input, Literal, Op, Program, Value, Var, next_id
from xlamin.program.sharding import ops as sharded
from xlamin.program.sharding.mesh import Axes, Dims, Mesh, Sharding, span
from xlamin.program.sharding.ops import Placement, copy, placed, placement
from xlamin.program.sharding.unshard import Builder, trimmed


def without_unit_axes(program: Program) -> Program:
    """Returns the program without the mesh axes of one device, and with no mesh if it has no other axis.

    Ops that no longer act become copies, which are left for `prune` to remove.
    """

    def renumbered(mesh: Mesh, axes: Axes) -> Axes:
        return tuple(sum(size > 1 for size in mesh[:axis]) for axis in axes if mesh[axis] > 1)

    def split(mesh: Mesh, dims: Dims) -> Dims:
        return tuple(None if axes is None else renumbered(mesh, axes) for axes in dims)

    def smaller(mesh: Mesh) -> Mesh:
        return tuple(size for size in mesh if size > 1)

    def rewritten(op: Op) -> list[Op]:
        if op.name not in sharded.PLACED:
            return [op]
        old = placement(op)
        operands, results = (tuple(split(old.mesh, dims) for dims in side) for side in (old.operands, old.results))
        new = Placement(smaller(old.mesh), renumbered(old.mesh, old.axes), operands, results, old.groups)
        still_acts = len(new.axes) < len(new.mesh) if op.name == sharded.CONSTRAINT else bool(new.axes)
        if still_acts:
            return [placed(op, new)]
        if op.name == SHARD_MAP:
            (body,) = op.regions
            taken = [copy(op, operand, param) for operand, param in zip(op.operands, body.params)]
            return [*taken, *body.ops, *(copy(op, local, result) for local, result in zip(body.results, op.results))]
        return [copy(op, op.operands[0] if op.operands else Literal.of(0, op.type.dtype), op.results[0])]

    def moved(each: Input) -> Input:
        if each.sharding is None or not (mesh := smaller(each.sharding.mesh)):
            return replace(each, sharding=None)
        return replace(each, sharding=Sharding(mesh, split(each.sharding.mesh, each.sharding.dims)))

    return replace(map_ops(program, rewritten), inputs=tuple(map(moved, program.inputs)))


def with_axis_size(program: Program, axis: int, size: int) -> Program | None:
    """Returns the program with a mesh axis cut to this size. It must have one mesh, and the size must divide the old.

    Arrays keep their shapes, but for those of a shard_map, where each device keeps its block and there are fewer.
    It returns None where the shapes within a shard_map depend on the axis.
    """
    (old,), ids = sharded.meshes(program), itertools.count(next_id(program))
    mesh = (*old[:axis], size, *old[axis + 1 :])
    for op in sharded.placed_ops(program):
        if op.name in sharded.COLLECTIVES and op.name != sharded.PERMUTE and axis in placement(op).axes:  # noqa: SIM102
            if op.name != sharded.ALL_REDUCE or placement(op).groups:
                return None

    def whole(local: Value, dims: Dims) -> list[int]:
        return [size * span(mesh, axes) for size, axes in zip(local.type.shape, dims)]

    def with_fewer_blocks(op: Op, where: Placement) -> list[Op]:
        (body,), before, after = op.regions, Builder(op, ids), Builder(op, ids)
        operands = tuple(
            before.block_of(operand, whole(param, dims), [0] * len(dims))
            for operand, param, dims in zip(op.operands, body.params, where.operands)
        )
        results = []
        for local, result, dims in zip(body.results, op.results, where.results):
            results.append(Var(next(ids), result.type.shaped(whole(local, dims))))
            tiled: Value = results[-1]
            for dim, axes in enumerate(dims):
                tiled = after.joined([tiled] * (span(old, axes) // span(mesh, axes)), dim)
            after.give(tiled, result)
        return [*before.ops, placed(replace(op, operands=operands, results=tuple(results)), where), *after.ops]

    def rewritten(op: Op) -> list[Op]:
        if op.name not in sharded.PLACED:
            return [op]
        where = replace(placement(op), mesh=mesh)
        if op.name == sharded.PERMUTE:  # a ring stays a ring
            count = span(mesh, where.axes)
            sources = {target % count: source for source, target in where.groups if source < count}
            where = replace(where, groups=tuple((source, target) for target, source in sources.items()) or ((0, 0),))
        return with_fewer_blocks(op, where) if op.name == SHARD_MAP else [placed(op, where)]

    inputs = (replace(each, sharding=each.sharding and replace(each.sharding, mesh=mesh)) for each in program.inputs)
    resized = without_unit_axes(replace(map_ops(program, rewritten), inputs=tuple(inputs)))
    return trimmed(resized)
