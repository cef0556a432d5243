"""Defines the baseline that puts an op under `shard_map`, where the partitioner would gather its operand everywhere."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from xlamin import policy
from xlamin.baselines.actions.axes import Axis, on_piece, separable_axes
from xlamin.baselines.base import Baseline, Clues
from xlamin.baselines.hot import lines_of
from xlamin.program.comparison import Comparison
from xlamin.program.edit import map_ops
from xlamin.program.graph import CASE, SCAN, SHARD_MAP, WHILE, Block, Op, Program, Value, Var, next_id, walk
from xlamin.program.sharding.mesh import Axes, Dims, Mesh, span
from xlamin.program.sharding.ops import Placement, placed

_OUTSIDE_SHARD_MAP = SCAN, WHILE, CASE


class ShardMap(Baseline):
    """Puts the ops whose ids are in `at` under `shard_map`.

    Each is split along an axis that is as long as one along which an input is sharded.
    """

    name = "shard-map"
    finds = ("run",)
    cures = ("run",)
    least_ratios = {"run": policy.BARRIER_RATIO}
    phrase = "with the op under shard_map"
    advice = "Call the op under `jax.shard_map`, along the axis that is sharded already, at:"
    matter = "This is a missed optimisation of XLA's partitioner: it gathers an array that the op could take in shards."
    is_narrow = True

    def candidates(self, program: Program, clues: Clues) -> Iterator[Baseline]:
        at = tuple(
            op.id for op in walk(program.ops, _OUTSIDE_SHARD_MAP) if op.id in clues.gathering and _plan(op, program)
        )
        yield from (ShardMap(at=each) for each in dict.fromkeys([at, *((id,) for id in at)]) if each)

    def apply(self, program: Program) -> Comparison | None:
        ids = itertools.count(next_id(program))
        plans = {
            op.id: plan
            for op in walk(program.ops, _OUTSIDE_SHARD_MAP)
            if op.id in self.at and (plan := _plan(op, program))
        }
        other = map_ops(program, lambda op: [_mapped(op, *plans[op.id], ids) if op.id in plans else op])
        return Comparison(program, "jit", other=other) if plans and not program.twins else None

    def places(self, program: Program) -> tuple[str, ...]:
        return lines_of(op for op in walk(program.ops) if op.id in self.at)


def _plan(op: Op, program: Program) -> tuple[Axis, Mesh, Axes] | None:
    if op.kind == "iota":
        return None
    for each in program.inputs:
        if not each.sharding:
            continue
        for length, axes in zip(each.var.type.shape, each.sharding.dims):
            for axis in separable_axes(op):
                if axes and axis.operands and axis.result is not None and op.type.shape[axis.result] == length:
                    return axis, each.sharding.mesh, axes
    return None


def _mapped(op: Op, axis: Axis, mesh: Mesh, axes: Axes, ids: Iterator[int]) -> Op:
    def block(whole: Value, along: int | None) -> Var:
        shape = (size // span(mesh, axes) if k == along else size for k, size in enumerate(whole.type.shape))
        return Var(next(ids), whole.type.shaped(shape))

    def dims(whole: Value, along: int | None) -> Dims:
        return tuple(axes if k == along else () for k in range(len(whole.type.shape)))

    passed = {k: value for k, value in enumerate(op.operands) if isinstance(value, Var)}
    params = {k: block(value, axis.operands.get(k)) for k, value in passed.items()}
    results = tuple(block(var, axis.result) for var in op.results)
    inner = on_piece(op, tuple(params.get(k, value) for k, value in enumerate(op.operands)), results)
    body = Block(tuple(params.values()), (inner,), results)
    mapped = replace(op, name=SHARD_MAP, operands=tuple(passed.values()), attrs=(), regions=(body,))
    given = tuple(dims(value, axis.operands.get(k)) for k, value in passed.items())
    return placed(mapped, Placement(mesh, axes, given, tuple(dims(var, axis.result) for var in op.results)))
