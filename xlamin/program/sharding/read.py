"""Reads the shardings of an MLIR module into its freshly parsed Program."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from jax.extend.mlir.dialects import sdy, stablehlo
from msgspec.structs import replace

from xlamin.compat import ir
from xlamin.errors import XlaminError
from xlamin.program.graph import SHARD_MAP, Input, Literal, Op, Program, Stage, Value, Var, next_id, producers, walk
from xlamin.program.sharding import gspmd
from xlamin.program.sharding import ops as sharded
from xlamin.program.sharding.from_hlo import FRONTEND, shardy_attribute, with_shard_maps
from xlamin.program.sharding.mesh import Axes, Dims, Mesh, Sharding, lanes, refuse_if_too_large
from xlamin.program.sharding.ops import Placement, copy, placed
from xlamin.program.sharding.resize import without_unit_axes
from xlamin.program.spelling import TOKEN

_CONSTRAINTS = (sharded.CONSTRAINT, "sdy.reshard", '"Sharding"', '"xla.sdy.FuncResultSharding"')
_UNSUPPORTED = re.compile(r'sdy\.|stablehlo\.(collective_|async_|replica_id)|"(xla\.sdy\.|SPMD|ragged_all_to_all)')
_COMBINERS = ("add", "maximum", "minimum")
_DIMENSIONS = ("all_gather_dim", "scatter_dimension", "split_dimension", "concat_dimension", "split_count")
_GSPMD = "mhlo.sharding"


def _unsupported(what: str) -> XlaminError:
    return XlaminError(f"It uses {what}, which xlamin cannot reduce. Choose a function, or a part of it, without that.")


def read_shardings(program: Program, module: Any) -> Program:
    """Returns the program with the module's shardings.

    The program's last inputs must be the arguments of the module's `main`, and it must still have all its outputs.
    """
    with module.context:
        try:
            program = _Reader(program, module).read()
        except (ir.MLIRError, LookupError, ValueError) as error:  # MLIR has not verified what HLO holds as strings
            reason = " ".join(str(error).split())[:200]
            raise XlaminError(f"Its shardings cannot be read ({reason}). Give a module as JAX prints it.") from None
    return without_unit_axes(program) if sharded.meshes(program) else program


class _Reader:
    def __init__(self, program: Program, module: Any) -> None:
        self.program, self.ids = program, itertools.count(next_id(program))
        declaring = (op.operation for op in module.body.operations if "sym_name" in op.attributes)
        symbols = {op.attributes["sym_name"].value: op for op in declaring}
        self.meshes = {name: op.attributes["mesh"] for name, op in symbols.items() if op.name == "sdy.mesh"}
        if FRONTEND in module.operation.attributes:
            declared = shardy_attribute(str(module.operation.attributes[FRONTEND]), "meshes")
            self.meshes |= {each.name: each.attr for each in ir.DictAttr(ir.Attribute.parse(declared or "{}"))}
        defined = (op for op in symbols.values() if op.name == "func.func" and len(op.regions[0].blocks))
        main = symbols["main"] if "main" in symbols else next(defined)
        signature = main.attributes["function_type"].value
        self.arguments = _attributes(main, "arg_attrs", signature.inputs)
        self.results = _attributes(main, "res_attrs", signature.results)
        described = [
            *self.arguments,
            *self.results,
            *(dict(op.attrs) for op in walk(program.ops) if _is_constraint(op)),
        ]
        has_shardy = any(map(_shardy_text, described))  # then XLA's own spelling only repeats it
        tiled = gspmd.read_all(() if has_shardy else {each.get(_GSPMD, "") for each in described})
        if tiled is None:
            raise _unsupported("shardings that fit no one mesh")
        self.tiled = tiled

    def read(self) -> Program:
        program = self.program
        first = len(program.inputs) - len(self.arguments)
        inputs = [*program.inputs[:first], *map(self.input, program.inputs[first:], self.arguments)]
        ops, outputs = list(self.ops(program.ops, None)), list(program.outputs)
        made = producers(ops)
        for k, attributes in enumerate(self.results if len(self.results) == len(outputs) else ()):
            op, sharding = made.get(outputs[k]), self.of_value(attributes, outputs[k])
            if op and sharding and sharding.dims and not _gives(op, outputs[k], sharding):
                result = Var(next(self.ids), outputs[k].type)
                stage = Stage(next(self.ids), "out_shardings", op.stage.source)
                constraint = Op(sharded.CONSTRAINT, (outputs[k],), (result,), stage, source=op.source)
                ops.append(placed(constraint, Placement(sharding.mesh, results=(sharding.dims,))))
                outputs[k] = result
        return replace(program, inputs=tuple(inputs), ops=tuple(ops), outputs=tuple(outputs))

    def input(self, each: Input, attributes: dict[str, str]) -> Input:
        sharding = self.of_value(attributes, each.var)
        if sharding is None or all(axes is None for axes in sharding.dims or [()]):
            return each
        sharding = replace(sharding, dims=tuple(axes or () for axes in sharding.dims))
        if not sharding.divides(each.var.type.shape):
            raise _unsupported("an argument that is sharded unevenly")
        return replace(each, sharding=sharding, captured=False)  # JAX would make a constant of it, on every device

    def of_value(self, attributes: dict[str, str], value: Value) -> Sharding | None:
        if text := _shardy_text(attributes):
            attribute = ir.Attribute.parse(text)
            if sdy.TensorShardingPerValueAttr.isinstance(attribute):
                (attribute,) = sdy.TensorShardingPerValueAttr(attribute).shardings
            return self.sharding(attribute)
        if attributes.get(_GSPMD) == '"{replicated}"' and self.tiled:
            return Sharding(next(iter(self.tiled.values())).mesh, ((),) * len(value.type.shape))
        return self.tiled.get(attributes.get(_GSPMD, ""))

    def axes_by_name(self, attribute: Any) -> dict[str, int]:
        """Returns the size of each axis of a sharding's mesh, by name."""
        mesh = sdy.TensorShardingAttr(attribute).mesh_or_ref
        if isinstance(mesh, ir.FlatSymbolRefAttr):
            mesh = self.meshes[mesh.value]
        sizes = {axis.name: axis.size for axis in map(sdy.MeshAxisAttr, sdy.MeshAttr(mesh).axes)}
        refuse_if_too_large(sizes.values())
        return sizes

    def sharding(self, attribute: Any) -> Sharding | None:
        sizes, dims = self.axes_by_name(attribute), list[Axes | None]()
        for dim in map(sdy.DimensionShardingAttr, sdy.TensorShardingAttr(attribute).dimension_shardings):
            axes = [sdy.AxisRefAttr(axis) for axis in dim.axes]
            if any(axis.sub_axis_info is not None for axis in axes):
                raise _unsupported("a part of a mesh axis")
            dims.append(tuple(list(sizes).index(axis.name) for axis in axes) if axes or dim.is_closed else None)
        return Sharding(tuple(sizes.values()), tuple(dims)) if sizes else None

    def ops(self, ops: Sequence[Op], around: "_Manual | None") -> Iterator[Op]:
        made = producers(ops)
        for op in with_shard_maps(ops):
            if _is_constraint(op):
                yield self.constraint(op, around)
            elif op.name == SHARD_MAP:
                yield from self.shard_map(op, around)
            elif index := around and _axis_index(op, made, around):
                yield index
            elif around and op.name in sharded.COLLECTIVES:
                yield from _collectives(self.entered(op, around), around)
            elif op.name in (*sharded.COLLECTIVES, "stablehlo.partition_id"):
                raise _unsupported(f"{op.kind} outside a shard_map")
            elif _UNSUPPORTED.match(target := op.attr("call_target_name") or op.name):
                raise _unsupported(target)
            else:
                yield self.entered(op, around)

    def entered(self, op: Op, around: "_Manual | None") -> Op:
        regions = tuple(replace(region, ops=tuple(self.ops(region.ops, around))) for region in op.regions)
        return replace(op, regions=regions, attrs=tuple(pair for pair in op.attrs if "sharding" not in pair[0]))

    def constraint(self, op: Op, around: "_Manual | None") -> Op:
        (operand,), (result,) = op.operands, op.results
        sharding = self.of_value(dict(op.attrs), result)
        if sharding is None or all(axes is None for axes in sharding.dims):  # a scalar's too
            return copy(op, operand, result)
        where = Placement(sharding.mesh, around.axes if around else (), results=(sharding.dims,))
        return placed(replace(op, name=sharded.CONSTRAINT, attrs=()), where)

    def shard_map(self, op: Op, around: "_Manual | None") -> Iterator[Op]:
        (body,) = op.regions
        operands, results = (
            sdy.TensorShardingPerValueAttr(ir.Attribute.parse(op.attr(name))).shardings
            for name in ("in_shardings", "out_shardings")
        )
        if around:
            inner = list(self.ops(body.ops, around))
            if op.operands or any(each.name != sharded.AXIS_INDEX and each.type.shape for each in inner):
                raise _unsupported("a shard_map within a shard_map")
            yield from inner  # JAX's spelling of axis_index, where only some axes are manual
            yield from (copy(op, local, result) for local, result in zip(body.results, op.results))
            return
        if any(sdy.TensorShardingAttr(each).unreduced_axes for each in (*operands, *results)):
            raise _unsupported("a shard_map with unreduced values")
        sizes = max(map(self.axes_by_name, [*operands, *results]), key=len, default={})
        names = sdy.ManualAxesAttr(ir.Attribute.parse(op.attr("manual_axes")))
        manual = _Manual(sizes, [names[k] for k in range(len(names))])

        def dims(attribute: Any, value: Value) -> Dims:
            sharding = self.sharding(attribute)
            whole = sharding.dims if sharding else ((),) * len(value.type.shape)
            return tuple(tuple(axis for axis in axes or () if axis in manual.axes) for axes in whole)

        where = Placement(
            manual.mesh, manual.axes, tuple(map(dims, operands, op.operands)), tuple(map(dims, results, op.results))
        )
        if op.results:  # one without results only prints, or calls back
            yield placed(replace(self.entered(op, manual), attrs=()), where)


class _Manual:
    """Holds the mesh and the manual axes of the shard_map around an op."""

    def __init__(self, sizes: dict[str, int], manual: Sequence[str]) -> None:
        self.names = list(sizes)
        self.mesh: Mesh = tuple(sizes.values())
        self.axes: Axes = tuple(k for k, name in enumerate(sizes) if name in manual)


def _attributes(main: Any, name: str, types: Iterable[Any]) -> list[dict[str, str]]:
    """Returns the attributes of each of main's arguments, or results, that is not a token."""
    given = main.attributes[name] if name in main.attributes else itertools.repeat(())  # noqa: SIM401
    return [{each.name: str(each.attr) for each in own} for own, type in zip(given, types) if str(type) != TOKEN]


def _shardy_text(attributes: dict[str, str]) -> str:
    """Returns the text of the Shardy sharding of an argument, a result or a constraint, or "" if it has none."""
    own = attributes.get("sdy.sharding") or attributes.get("sharding")
    return own or shardy_attribute(attributes.get(FRONTEND, ""), "sharding")


def _is_constraint(op: Op) -> bool:
    return (op.attr("call_target_name") or op.name) in _CONSTRAINTS


def _gives(op: Op, value: Value, sharding: Sharding) -> bool:
    """Returns whether the op already gives this result of its own with this sharding."""
    if op.name not in (sharded.CONSTRAINT, SHARD_MAP):
        return False
    where = sharded.placement(op)
    return Sharding(where.mesh, where.results[op.results.index(value)]) == sharding


def _axis_index(op: Op, made: dict[Value, Op], around: _Manual) -> Op | None:
    """Returns an `axis_index` op if this op computes one, and None otherwise.

    It knows `partition_id` itself, and JAX's spelling of one axis: `int32(partition_id // stride % size)`.
    """
    chain = [op]
    while len(chain) < 4 and chain[-1].operands and chain[-1].operands[0] in made:
        chain.append(made[chain[-1].operands[0]])
    mesh, axes = around.mesh, list[int]()
    if op.kind == "partition_id":
        axes = list(range(len(mesh)))
    elif [each.kind for each in chain] == ["convert", "remainder", "divide", "partition_id"]:
        numbers = [value.number for each in chain[1:3] if isinstance(value := each.operands[1], Literal)]
        axes = [axis for axis in around.axes if numbers == [mesh[axis], math.prod(mesh[axis + 1 :])]][:1]
    if not axes:
        return None
    return placed(replace(op, name=sharded.AXIS_INDEX, operands=(), attrs=()), Placement(mesh, tuple(axes)))


def _collectives(op: Op, around: _Manual) -> Iterator[Op]:
    """Yields the collective as one placed op for each of its operands."""
    if op.regions:
        (region,) = op.regions
        acting = [each for each in region.ops if each.kind != "convert"]
        allowed = _COMBINERS if op.name == sharded.ALL_REDUCE else _COMBINERS[:1]
        if len(acting) != 1 or acting[0].kind not in allowed or acting[0].type.dtype != op.type.dtype:
            raise _unsupported(f"{op.kind} with an unusual combiner")
        op = replace(op, regions=(replace(region, ops=(acting[0],), results=acting[0].results),))
    where = _among(op, around)
    attrs = tuple(pair for pair in op.attrs if pair[0] in _DIMENSIONS)
    for operand, result in zip(op.operands, op.results):
        yield placed(replace(op, operands=(operand,), results=(result,), attrs=attrs), where)


def _among(op: Op, around: _Manual) -> Placement:
    """Returns a collective's placement: the mesh axes along which its devices lie."""
    name = "source_target_pairs" if op.name == sharded.PERMUTE else "replica_groups"
    attribute = ir.Attribute.parse(op.attr(name))
    if not isinstance(attribute, ir.DenseIntElementsAttr):  # newer releases name the axes
        named = stablehlo.ReplicaGroupMeshAxesAttr(attribute).axes
        return Placement(around.mesh, tuple(around.names.index(stablehlo.AxisRefAttr(each).name) for each in named))
    ids, width = op.ints(name), max(1, attribute.type.shape[-1])
    groups = tuple(tuple(id for id in ids[k : k + width] if id >= 0) for k in range(0, len(ids), width))
    if found := _fit(groups, around.mesh, around.axes, op.name == sharded.PERMUTE):
        return found
    raise _unsupported(f"{op.kind} among devices that follow no mesh axis")


@cache
def _fit(groups: tuple[tuple[int, ...], ...], mesh: Mesh, manual: Axes, are_pairs: bool) -> Placement | None:
    fitting, long_axes = [], [axis for axis in manual if mesh[axis] > 1]
    for length in range(len(long_axes) + 1):
        for axes in (itertools.combinations if are_pairs else itertools.permutations)(long_axes, length):
            all_lanes = lanes(mesh, axes)
            if not are_pairs and sorted(map(tuple, all_lanes)) == sorted(groups):
                return Placement(mesh, axes)
            first = all_lanes[0]
            local = tuple(tuple(map(first.index, group)) for group in groups if set(group) <= set(first))
            if local and {tuple(lane[k] for k in group) for lane in all_lanes for group in local} == set(groups):
                fitting.append(Placement(mesh, axes, groups=local))
    return fitting[0] if fitting else None
