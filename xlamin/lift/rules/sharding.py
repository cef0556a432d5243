"""Writes sharding constraints, shard_maps and collectives."""

import math

from xlamin.lift import code
from xlamin.lift.names import placeholder
from xlamin.lift.writer import Module, Rule, Writer
from xlamin.program.graph import SHARD_MAP, Op, Program
from xlamin.program.sharding import ops as sharded
from xlamin.program.sharding.mesh import Axes, Dims, Mesh, Sharding, axis_name
from xlamin.program.sharding.ops import placement

_REDUCTIONS = {"add": "lax.psum", "maximum": "lax.pmax", "minimum": "lax.pmin"}


def _quoted(axes: Axes) -> list[str]:
    return [f'"{axis_name(axis)}"' for axis in axes]


def _mesh(mesh: Mesh, module: Module, *, is_input: bool = False) -> str:
    devices = f"np.reshape({'GPUS' if module.for_target else 'jax.devices()'}[:{math.prod(mesh)}], {mesh})"
    definition = code.call("jax.sharding.Mesh", devices, code.sequence(_quoted(tuple(range(len(mesh))))))
    name = module.define("MESH", definition, lambda name: f"{name} = {definition}")
    return f"{name}.abstract_mesh" if module.for_target and not is_input else name


def context_mesh(program: Program, module: Module) -> str | None:
    """Returns the script's name for the mesh to run the program under, or None if it has none.

    A shard_map's mesh is preferred, since it runs under no mesh but its own.
    """
    mapped = [placement(op).mesh for op in sharded.shard_maps(program)]
    found = mapped or sharded.meshes(program)
    return _mesh(found[0], module) if found else None


def _spec(dims: Dims) -> str:
    entries = ["jax.P.UNCONSTRAINED" if axes is None else code.packed(_quoted(axes)) for axes in dims]
    while entries[-1:] == ["None"]:
        entries.pop()
    return code.call("jax.P", *entries)


def named_sharding(sharding: Sharding, module: Module, *, is_input: bool = False) -> str:
    return code.call("jax.NamedSharding", _mesh(sharding.mesh, module, is_input=is_input), _spec(sharding.dims))


def _constraint(op: Op, w: Writer) -> str:
    where = placement(op)
    target = _spec(where.results[0]) if where.axes else named_sharding(Sharding(where.mesh, where.results[0]), w.module)
    return code.call("lax.with_sharding_constraint", w.ref(op.operands[0]), target)


def _shard_map(op: Op, w: Writer) -> str:
    (body,), where = op.regions, placement(op)
    w.module.stems |= {placeholder(param): "block" for param in body.params}
    function = w.nested("on_each_device", ", ".join(w.refs(body.params)), [], body, code.packed(w.refs(body.results)))
    mapped = code.call(
        "jax.shard_map",
        function,
        mesh=_mesh(where.mesh, w.module),
        in_specs=code.packed(map(_spec, where.operands)) if op.operands else "()",
        out_specs=code.packed(map(_spec, where.results)),
        axis_names=f"{{{', '.join(_quoted(where.axes))}}}" if len(where.axes) < len(where.mesh) else None,
        check_vma=False,  # the marks that it needs are not in StableHLO
    )
    return code.call(mapped, *w.refs(op.operands))


def _axis_index(op: Op, w: Writer) -> str:
    index = code.call("lax.axis_index", code.packed(_quoted(placement(op).axes)))
    return index if op.type.dtype == "int32" else f"{index}.astype({code.dtype(op.type.dtype)})"


def _collective(function: str, op: Op, w: Writer, *arguments: object, **keywords: object) -> str:
    where = placement(op)
    groups = [list(group) for group in where.groups] or None
    axes = code.packed(_quoted(where.axes))
    return code.call(function, w.ref(op.operands[0]), axes, *arguments, axis_index_groups=groups, **keywords)


def _all_reduce(op: Op, w: Writer) -> str:
    total = _collective(_REDUCTIONS[op.regions[0].ops[0].kind], op, w)
    return f"{total}.astype(bool)" if op.type.kind == "bool" else total  # psum of booleans gives a count


def _all_gather(op: Op, w: Writer) -> str:
    return _collective("lax.all_gather", op, w, axis=op.integer("all_gather_dim"), tiled=True)


def _reduce_scatter(op: Op, w: Writer) -> str:
    return _collective("lax.psum_scatter", op, w, scatter_dimension=op.integer("scatter_dimension"), tiled=True)


def _all_to_all(op: Op, w: Writer) -> str:
    return _collective("lax.all_to_all", op, w, *map(op.integer, ("split_dimension", "concat_dimension")), tiled=True)


def _permute(op: Op, w: Writer) -> str:
    where = placement(op)
    return code.call("lax.ppermute", w.ref(op.operands[0]), code.packed(_quoted(where.axes)), list(where.groups))


RULES: dict[str, Rule] = {
    sharded.CONSTRAINT: _constraint,
    SHARD_MAP: _shard_map,
    sharded.AXIS_INDEX: _axis_index,
    sharded.ALL_REDUCE: _all_reduce,
    sharded.ALL_GATHER: _all_gather,
    sharded.REDUCE_SCATTER: _reduce_scatter,
    sharded.ALL_TO_ALL: _all_to_all,
    sharded.PERMUTE: _permute,
}
