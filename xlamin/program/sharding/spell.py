"""Spells a Program's shardings as the ops and attributes of MLIR's `sdy` dialect."""

import itertools
import math

from msgspec.structs import replace

from xlamin.program.edit import map_ops, map_values
from xlamin.program.graph import SHARD_MAP, Block, Literal, Op, Program, Type, Var, free_vars, next_id
from xlamin.program.sharding import ops as sharded
from xlamin.program.sharding.mesh import Dims, Mesh, Sharding, axis_name, lanes
from xlamin.program.sharding.ops import Placement, placement
from xlamin.program.sharding.unshard import Builder

_CHANNEL = "#stablehlo.channel_handle<handle = 1, type = 1>"  # between devices, as JAX spells it
_ID = Type((), "uint32")


def _symbol(mesh: Mesh) -> str:
    return f"@mesh_{'x'.join(map(str, mesh))}"


def module_head(program: Program) -> list[str]:
    """Returns the line that opens the module, and those that declare its meshes."""
    meshes = sharded.meshes(program)
    if not meshes:
        return ["module @jit_f {"]
    lines = [f"module @jit_f attributes {{mhlo.num_partitions = {math.prod(meshes[0])} : i32}} {{"]
    for mesh in meshes:
        axes = ", ".join(f'"{axis_name(axis)}"={size}' for axis, size in enumerate(mesh))
        lines.append(f"sdy.mesh {_symbol(mesh)} = <[{axes}]>")
    return lines


def _bare(mesh: Mesh, dims: Dims, *, is_open: bool = False) -> str:
    spelled = []
    for axes in dims:
        names = [f'"{axis_name(axis)}"' for axis in axes or ()]
        spelled.append("{" + ", ".join([*names, "?"] if is_open or axes is None else names) + "}")
    return f"<{_symbol(mesh)}, [{', '.join(spelled)}]>"


def spell_sharding(sharding: Sharding) -> str:
    return f"#sdy.sharding{_bare(sharding.mesh, sharding.dims)}"


def as_sdy(program: Program) -> Program:
    """Returns the program with MLIR's attributes in the place of its ops' placements. It serves only for printing."""
    ids = itertools.count(next_id(program))

    def rewritten(op: Op) -> list[Op]:
        if op.name not in sharded.PLACED:
            return [op]
        where = placement(op)
        op = replace(op, attrs=tuple(pair for pair in op.attrs if pair[0] != "placement"))
        if op.name == sharded.CONSTRAINT:
            return [op.with_attrs(sharding=spell_sharding(Sharding(where.mesh, where.results[0])))]
        if op.name == sharded.AXIS_INDEX:
            return _axis_index(op, where, Builder(op, ids))
        if op.name == SHARD_MAP:
            closed_over = {var: Var(next(ids), var.type) for var in free_vars(op.regions[0])}
            return [_manual_computation(op, where, closed_over)]
        return [_collective(op, where)]

    return map_ops(program, rewritten) if sharded.meshes(program) else program


def _manual_computation(op: Op, where: Placement, closed_over: dict[Var, Var]) -> Op:
    """Returns a shard_map as `sdy` spells it.

    Its region may close over nothing, so each such value becomes a replicated operand.
    """
    (body,), is_partial = op.regions, len(where.axes) < len(where.mesh)
    inner = map_values(
        Program((), body.ops, body.results), lambda v: closed_over.get(v, v) if isinstance(v, Var) else v
    )
    body = Block((*body.params, *closed_over.values()), inner.ops, inner.outputs)

    def per_value(side: tuple[Dims, ...]) -> str:
        return f"#sdy.sharding_per_value<[{', '.join(_bare(where.mesh, dims, is_open=is_partial) for dims in side)}]>"

    names = ", ".join(f'"{axis_name(axis)}"' for axis in where.axes)
    return replace(op, operands=(*op.operands, *closed_over), regions=(body,)).with_attrs(
        in_shardings=per_value((*where.operands, *(((),) * len(var.type.shape) for var in closed_over))),
        out_shardings=per_value(where.results),
        manual_axes=f"#sdy<manual_axes{{{names}}}>",
    )


def _axis_index(op: Op, where: Placement, out: Builder) -> list[Op]:
    """Returns the ops that compute an axis index from `partition_id`. Its axes must be neighbours in the mesh."""
    stride, size = math.prod(where.mesh[where.axes[-1] + 1 :]), math.prod(where.mesh[axis] for axis in where.axes)
    device = out.emit("stablehlo.partition_id", (), _ID)
    quotient = out.emit("stablehlo.divide", (device, Literal.of(stride, _ID.dtype)), _ID)
    out.give(out.emit("stablehlo.remainder", (quotient, Literal.of(size, _ID.dtype)), _ID), op.results[0])
    return out.ops


def _collective(op: Op, where: Placement) -> Op:
    groups = lanes(where.mesh, where.axes)
    if where.groups:
        groups = [[lane[k] for k in group] for lane in groups for group in where.groups]
    width = max(map(len, groups))
    padded = [group + [-1] * (width - len(group)) for group in groups]
    table = f"dense<{padded}> : tensor<{len(groups)}x{width}xi64>"
    op = op.with_attrs(channel_handle=_CHANNEL)
    if op.name == sharded.PERMUTE:
        return op.with_attrs(source_target_pairs=table)
    op = op.with_attrs(replica_groups=table)
    return op if op.name == sharded.ALL_TO_ALL else op.with_attrs(use_global_device_ids="unit")
