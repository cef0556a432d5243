"""Reduces sharded programs: to fewer devices, mesh axes and split values, and to less within a shard_map."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from xlamin.program.axes.ties import Axis
from xlamin.program.edit import map_ops, swap_op
from xlamin.program.graph import BROADCAST, SHARD_MAP, Block, Input, Op, Program, Value, Var, next_id
from xlamin.program.prune import prune
from xlamin.program.sharding import ops as sharded
from xlamin.program.sharding.mesh import Dims, Sharding, span
from xlamin.program.sharding.ops import placed, placement
from xlamin.program.sharding.resize import with_axis_size
from xlamin.program.sharding.unshard import one_share
from xlamin.search.passes.base import Context, Move, halves
from xlamin.search.passes.inputs import change_inputs

_MOST_CUTS = 8  # in each shard_map; the usual moves do the rest


def _named(program: Program, name: str) -> list[Op]:
    return [] if program.twins else [op for op in sharded.placed_ops(program) if op.name == name]


def one_device(program: Program, context: Context) -> Iterator[Move]:
    if sharded.meshes(program):
        yield partial(one_share, program)


def fewer_devices(program: Program, context: Context) -> Iterator[Move]:
    """Drops a mesh axis, or shortens it."""
    meshes = sharded.meshes(program)
    for axis, old in enumerate(meshes[0] if len(meshes) == 1 else ()):
        for size in range(1 if len(meshes[0]) > 1 else 2, old):
            if old % size == 0:
                yield partial(with_axis_size, program, axis, size)


def drop_constraints(program: Program, context: Context) -> Iterator[Move]:
    """Drops sharding constraints, all at once and then by halves. With explicit sharding, every op has one."""

    def without(part: Sequence[Op]) -> Program:
        return prune(program, {op.results[0]: op.operands[0] for op in part})

    constraints = _named(program, sharded.CONSTRAINT)
    return (partial(without, part) for part in halves(constraints) if 4 * len(part) >= len(constraints))


def replicate_values(program: Program, context: Context) -> Iterator[Move]:
    """Leaves inputs unplaced, or one dimension of a value whole."""

    def whole(dims: Dims, dim: int) -> Dims:
        return (*dims[:dim], (), *dims[dim + 1 :])

    for part in halves([each for each in program.inputs if each.sharding]):
        yield partial(change_inputs, program, part, partial(replace, sharding=None))
    for each in program.inputs:
        for dim, axes in enumerate(each.sharding.dims if each.sharding else ()):
            if each.sharding and axes:
                sharding = replace(each.sharding, dims=whole(each.sharding.dims, dim))
                yield partial(change_inputs, program, [each], partial(replace, sharding=sharding))
    for op in _named(program, sharded.CONSTRAINT):
        (dims,) = placement(op).results
        for dim in (dim for dim, axes in enumerate(dims) if axes):
            yield partial(swap_op, program, op, [placed(op, replace(placement(op), results=(whole(dims, dim),)))])


def shorten_shard_maps(program: Program, context: Context) -> Iterator[Move]:
    """Returns a value from within a shard_map, or starts from one. Either way each device has its own, stacked."""
    for op in _named(program, SHARD_MAP):
        inner = [each for each in op.regions[0].ops if len(each.results) == 1 and each.name != BROADCAST]
        arrays = [each for each in inner if each.type.shape]
        for each in arrays[:: 1 + len(arrays) // _MOST_CUTS]:
            if op in program.ops:
                yield partial(_ending_at, program, op, each.results[0])
        for each in arrays[:: -1 - len(arrays) // _MOST_CUTS]:
            yield partial(_starting_at, program, op, each, context)


def _stacked(program: Program, shard_map: Op, local: Var) -> tuple[Var, Dims]:
    where, (rows, *rest) = placement(shard_map), local.type.shape
    whole = Var(next_id(program), local.type.shaped([rows * span(where.mesh, where.axes), *rest]))
    return whole, (where.axes, *[()] * len(rest))


def _ending_at(program: Program, op: Op, local: Var) -> Program:
    whole, dims = _stacked(program, op, local)
    shorter = replace(op, results=(whole,), regions=(replace(op.regions[0], results=(local,)),))
    before = program.ops[: program.ops.index(op)]
    ops = (*before, placed(shorter, replace(placement(op), results=(dims,))))
    return prune(replace(program, ops=ops, outputs=(whole,)))


def _starting_at(program: Program, op: Op, cut: Op, context: Context) -> Program:
    (body,), (local,), where = op.regions, cut.results, placement(op)
    whole, dims = _stacked(program, op, local)
    (seeded,) = context.values.seeded([(local, cut)])
    body = Block((*body.params, local), tuple(each for each in body.ops if each != cut), body.results)
    shorter = replace(op, operands=(*op.operands, whole), regions=(body,))
    shorter = placed(shorter, replace(where, operands=(*where.operands, dims)))
    return swap_op(program, op, [shorter], inputs=[replace(seeded, var=whole, sharding=Sharding(where.mesh, dims))])


def shardings_without(program: Program, axes: set[Axis]) -> Program:
    """Returns the program with these dimensions taken out of its shardings, before its values lose them."""

    def kept(value: Value, dims: Dims) -> Dims:
        return tuple(split for dim, split in enumerate(dims) if (value, dim) not in axes)

    def of_input(each: Input) -> Input:
        return replace(each, sharding=each.sharding and replace(each.sharding, dims=kept(each.var, each.sharding.dims)))

    def of_op(op: Op) -> list[Op]:
        if op.name not in (sharded.CONSTRAINT, SHARD_MAP):
            return [op]
        where = placement(op)
        operands, results = map(kept, op.operands, where.operands), map(kept, op.results, where.results)
        return [placed(op, replace(where, operands=tuple(operands), results=tuple(results)))]

    return replace(map_ops(program, of_op), inputs=tuple(map(of_input, program.inputs)))
