"""Turns a sharded Program into one for a single device."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from msgspec.structs import replace

from xlamin.program.edit import map_ops
from xlamin.program.graph import (
    BROADCAST,
    CASE,
    SCAN,
    SHARD_MAP,
    WHILE,
    Block,
    Literal,
    Op,
    Program,
    Type,
    Value,
    Var,
    free_vars,
    next_id,
    producers,
    reads,
)
from xlamin.program.prune import prune
from xlamin.program.sharding import ops as sharded
from xlamin.program.sharding.mesh import Axes, Dims, lanes, position
from xlamin.program.sharding.ops import copy, placement


def unsharded(program: Program) -> Program:
    """Returns a program that computes the same values on one device.

    A shard_map's body is written out for each device, and the first device's values keep their ids.
    """
    return _on_one_device(program, is_share=False) if sharded.meshes(program) else program


def one_share(program: Program) -> Program:
    """Returns a program for one device, which does only the first device's work in each shard_map.

    It acts as if every other device held the same, so its values differ from the original's.
    """
    return trimmed(_on_one_device(program, is_share=True))


def _on_one_device(program: Program, *, is_share: bool) -> Program:
    ids = itertools.count(next_id(program))

    def rewritten(op: Op) -> list[Op]:
        if op.name == sharded.CONSTRAINT:
            return [copy(op, op.operands[0], op.results[0])]
        return _Devices(op, ids, is_share).whole() if op.name == SHARD_MAP else [op]

    inputs = tuple(replace(each, sharding=None) for each in program.inputs)
    return replace(map_ops(program, rewritten), inputs=inputs)


def trimmed(program: Program) -> Program:
    """Returns the program with each output that repeats one array cut to that array.

    An input of which only a corner is read shrinks to that corner.
    """
    program = prune(program)
    made = producers(program.ops)

    def once(value: Value) -> Value:
        while (op := made.get(value)) and op.kind == "concatenate" and len(set(op.operands)) == 1:
            value = op.operands[0]
        return value

    if not program.twins:
        program = prune(replace(program, outputs=tuple(map(once, program.outputs))))
    uses = Counter(var for op in program.ops for var in reads(op))
    arguments = {each.var for each in program.inputs if uses[each.var] == 1}
    corners = {op.operands[0]: op for op in program.ops if _takes_corner(op) and op.operands[0] in arguments}
    inputs = (
        replace(each, var=corners[each.var].results[0]) if each.var in corners else each for each in program.inputs
    )
    return prune(
        replace(program, inputs=tuple(inputs), ops=tuple(op for op in program.ops if op not in corners.values()))
    )


def _takes_corner(op: Op) -> bool:
    return op.kind == "slice" and not any(op.ints("start_indices")) and set(op.ints("strides")) == {1}


class Builder:
    """Collects the plain ops that stand in for one op."""

    def __init__(self, original: Op, ids: Iterator[int]) -> None:
        self.original, self.ids = original, ids
        self.ops: list[Op] = []

    def emit(self, name: str, operands: Iterable[Value], type: Type, **attrs: int | Iterable[int]) -> Var:
        result = Var(next(self.ids), type)
        op = Op(name, tuple(operands), (result,), self.original.stage, source=self.original.source)
        self.ops.append(op.with_attrs(**attrs))
        return result

    def block_of(self, value: Value, shape: Sequence[int], indices: Sequence[int]) -> Value:
        """Returns the block at `indices`, of those of this shape into which the value divides."""
        if tuple(shape) == value.type.shape:
            return value
        starts = [index * size for index, size in zip(indices, shape)]
        limits = [start + size for start, size in zip(starts, shape)]
        bounds = {"start_indices": starts, "limit_indices": limits, "strides": [1] * len(shape)}
        return self.emit("stablehlo.slice", [value], value.type.shaped(shape), **bounds)

    def part_of(self, value: Value, dim: int, index: int, count: int) -> Value:
        shape, indices = list(value.type.shape), [0] * len(value.type.shape)
        shape[dim], indices[dim] = shape[dim] // count, index
        return self.block_of(value, shape, indices)

    def joined(self, parts: Sequence[Value], dim: int) -> Value:
        if len(parts) == 1:
            return parts[0]
        shape = list(parts[0].type.shape)
        shape[dim] *= len(parts)
        return self.emit("stablehlo.concatenate", parts, parts[0].type.shaped(shape), dimension=dim)

    def give(self, value: Value, result: Var) -> None:
        self.ops.append(copy(self.original, value, result))


class _Devices:
    """Writes out one shard_map."""

    def __init__(self, shard_map: Op, ids: Iterator[int], is_share: bool) -> None:
        self.shard_map, self.ids, self.is_share = shard_map, ids, is_share
        self.where = placement(shard_map)
        self.devices = [0] if is_share else lanes(self.where.mesh, self.where.axes)[0]
        self.shared = set(free_vars(shard_map.regions[0]))
        self.copies: dict[tuple[Var, int], Var] = {}

    def var(self, var: Var, device: int) -> Var:
        if device == 0 or var in self.shared:
            return var
        if (var, device) not in self.copies:
            self.copies[var, device] = Var(next(self.ids), var.type)
        return self.copies[var, device]

    def value(self, value: Value, device: int) -> Value:
        return self.var(value, device) if isinstance(value, Var) else value

    def lane(self, axes: Axes, device: int) -> list[int]:
        lane = next(lane for lane in lanes(self.where.mesh, axes) if device in lane)
        return [0] * len(lane) if self.is_share else lane

    def whole(self) -> list[Op]:
        (body,), out = self.shard_map.regions, Builder(self.shard_map, self.ids)
        for operand, param, dims in zip(self.shard_map.operands, body.params, self.where.operands):
            for device in self.devices:
                indices = [position(self.where.mesh, axes or (), device) for axes in dims]
                out.give(out.block_of(operand, param.type.shape, indices), self.var(param, device))
        out.ops += self.repeated(body.ops, self.devices)
        for local, result, dims in zip(body.results, self.shard_map.results, self.where.results):
            out.give(self.assembled(out, local, dims, 0, 0), result)
        return out.ops

    def assembled(self, out: Builder, local: Value, dims: Dims, dim: int, device: int) -> Value:
        if dim == len(dims):
            return self.value(local, device)
        parts = {
            peer: self.assembled(out, local, dims, dim + 1, peer) for peer in {*self.lane(dims[dim] or (), device)}
        }
        return out.joined([parts[peer] for peer in self.lane(dims[dim] or (), device)], dim)

    def repeated(self, ops: Iterable[Op], devices: Sequence[int]) -> Iterator[Op]:
        for op in ops:
            if op.name == sharded.AXIS_INDEX:
                for device in devices:
                    index = Literal.of(position(self.where.mesh, placement(op).axes, device), op.type.dtype)
                    yield copy(op, index, self.var(op.results[0], device))
            elif op.name in sharded.COLLECTIVES:
                yield from self.collective(op, devices)
            elif sharded.has_collective(op):
                yield self.together(op, devices)
            else:
                yield from (self.together(op, [device]) for device in devices)

    def together(self, op: Op, devices: Sequence[int]) -> Op:
        """Returns one op that does the work of all these devices.

        Of several, the first decides how often a loop runs, and which branch is taken.
        """

        def variables(own: Iterable[Var]) -> tuple[Var, ...]:
            return tuple(self.var(var, device) for var in own for device in devices)

        def values(own: Iterable[Value]) -> tuple[Value, ...]:
            return tuple(self.value(value, device) for value in own for device in devices)

        regions = [
            Block(variables(r.params), tuple(self.repeated(r.ops, devices)), values(r.results)) for r in op.regions
        ]
        if op.name == WHILE:
            regions[0] = replace(regions[0], results=regions[0].results[:1])
        operands = values(op.operands)[:1] if op.name == CASE else values(op.operands)
        joint = replace(op, operands=operands, results=variables(op.results), regions=tuple(regions))
        return joint.with_attrs(carries=op.carries * len(devices)) if op.name == SCAN else joint

    def collective(self, op: Op, devices: Sequence[int]) -> list[Op]:
        out, where = Builder(op, self.ids), placement(op)
        combined: dict[tuple[Value, ...], Value] = {}

        def combine(a: Value, b: Value) -> Value:
            return a if self.is_share else out.emit(op.regions[0].ops[0].name, (a, b), a.type)

        def received(held: list[Value], own: int) -> Value:
            if op.name == sharded.PERMUTE:
                sent = [held[source] for source, target in where.groups if target == own]
                zero = Literal.of(0, op.type.dtype)
                return sent[0] if sent else out.emit(BROADCAST, [zero], op.type, broadcast_dimensions=())
            group = next((group for group in where.groups if own in group), range(len(held)))
            parts, rank = tuple(held[k] for k in group), group.index(own)
            if op.name == sharded.ALL_TO_ALL:
                pieces = [out.part_of(part, op.integer("split_dimension"), rank, len(parts)) for part in parts]
                return out.joined(pieces, op.integer("concat_dimension"))
            if parts not in combined:
                gathers = op.name == sharded.ALL_GATHER
                combined[parts] = out.joined(parts, op.integer("all_gather_dim")) if gathers else reduce(combine, parts)
            if op.name == sharded.REDUCE_SCATTER:
                return out.part_of(combined[parts], op.integer("scatter_dimension"), rank, len(parts))
            return combined[parts]

        for device in devices:
            held = [self.value(op.operands[0], peer) for peer in self.lane(where.axes, device)]
            out.give(received(held, position(where.mesh, where.axes, device)), self.var(op.results[0], device))
        return out.ops
