"""Computes a large temporary, and the op that makes it small, a piece at a time, as `lax.map` over an axis would."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from xlamin.baselines.actions.axes import Axis, combiner_of, length_of, on_piece, separable_axes
from xlamin.baselines.respellings.base import Graph, Rule
from xlamin.program.graph import CONTROL_FLOW, SCAN, Block, Literal, Op, Type, Value, Var, reads, walk

_PIECES = 64  # at least, if the axis is that long; more would save little, and cost time
_LEAST_SHRINKING = 4  # of an op that counts as making its operand small
_INDEX = Type((), "int32")


def _elements(values: Sequence[Value]) -> int:
    return max((math.prod(value.type.shape) for value in values), default=0)


def reducers(graph: Graph, buffers: Sequence[int]) -> tuple[int, ...]:
    """Returns the ids of the ops that make these large buffers small again, and that can do so in pieces."""
    found, large = [], dict[Value, int]()  # each value with the size of the buffer that it comes from
    for op in walk(graph.program.ops, CONTROL_FLOW):
        size = _elements(op.operands + op.results) if op.id in buffers else 0
        if size := max([size, *(large.get(var, 0) for var in reads(op))]):
            large |= {var: size for var in op.results if _elements([var]) * _PIECES > size}
            if _match(op, graph):
                found.append(op.id)
    return tuple(found)


def _match(op: Op, graph: Graph) -> "Pieces | None":
    computed = [value for value in op.operands if value in graph.made]
    if _elements(computed) < _LEAST_SHRINKING * max(1, _elements(op.results)):
        return None
    can_accumulate = combiner_of(op) is not None
    axes = (axis for axis in separable_axes(op) if axis.operands and (axis.result is not None or can_accumulate))
    whole = max(value.type.bytes for value in computed)
    plans = [_plan(op, axis, graph, whole // _PIECES) for axis in axes]
    best = min(plans, key=lambda plan: (plan.largest_bytes, plan.axis.result is None), default=None)
    return best if best and 2 * best.largest_bytes <= whole else None


def _plan(reducer: Op, axis: Axis, graph: Graph, small: int) -> "Pieces":
    """Goes back from the reducer through each op that can be cut, until the values are `small`."""
    length = length_of(reducer, axis)
    count = next((each for each in range(_PIECES, length // 2 + 1) if length % each == 0), length)
    steps, wanted = list[tuple[Op, Axis]](), dict[Value, set[int]]()
    whole: set[Value] = set()
    for op in reversed(list(walk(graph.program.ops, CONTROL_FLOW))):
        asked = {each for var in op.results for each in wanted.get(var, ())}
        cut = [each for each in separable_axes(op) if each.result in asked] if asked and op.type.bytes > small else []
        if len(cut) < len(asked):
            whole.update(op.results)
        for each in [axis] if op.id == reducer.id else cut:
            steps.append((op, each))
            for k, value in enumerate(op.operands):
                if k in each.operands:
                    wanted.setdefault(value, set()).add(each.operands[k])
                elif value in graph.made:
                    whole.add(value)
    sizes = [*(value.type.bytes for value in whole), *(value.type.bytes // count for value in wanted)]
    return Pieces(axis, tuple(reversed(steps[1:])), count, length // count, max(sizes))


@dataclass(frozen=True)
class Pieces:
    axis: Axis  # of the reducer
    steps: tuple[tuple[Op, Axis], ...]  # the ops before it that move into the loop
    count: int
    length: int  # of each piece
    largest_bytes: int  # of the values that are left

    def ops(self, op: Op, ids: Iterator[int]) -> list[Op]:
        """Returns the ops of a loop that carries the reducer's results, and adds a piece to them in each trip."""
        before, body = _Builder(op, ids, self.length), _Builder(op, ids, self.length)
        trip, carried = body.fresh(_INDEX), [body.fresh(var.type) for var in op.results]
        body.start = body.emit("multiply", (trip, Literal.of(self.length, "int32")), _INDEX)
        for step in self.steps:
            body.cut(*step)
        if op.kind == "scatter":
            initial = [op.operands[0]]
            updated = body.cut(replace(op, operands=(*carried, *op.operands[1:])), self.axis)
        elif (axis := self.axis.result) is None:
            initial = [before.fill(op.operands[-1] if op.kind == "reduce" else Literal.of(0, op.type.dtype), op.type)]
            updated = [body.emit(combiner_of(op) or "", (*carried, *body.cut(op, self.axis)), op.type)]
        else:
            initial = [before.fill(Literal.of(0, var.type.dtype), var.type) for var in op.results]
            updated = [
                body.emit("dynamic_update_slice", (whole, piece, *body.corner(whole, axis)), whole.type)
                for whole, piece in zip(carried, body.cut(op, self.axis))
            ]
        following = body.emit("add", (trip, Literal.of(1, "int32")), _INDEX)
        region = Block((trip, *carried), tuple(body.ops), (following, *updated))
        operands, results = (Literal.of(0, "int32"), *initial), (body.fresh(_INDEX), *op.results)
        loop = Op(SCAN, operands, results, op.stage, regions=(region,), source=op.source)
        return [*before.ops, loop.with_attrs(length=self.count, carries=len(operands))]


@dataclass
class _Builder:
    reducer: Op
    ids: Iterator[int]
    length: int
    start: Value = field(default=Literal.of(0, "int32"))  # of this trip's piece
    ops: list[Op] = field(default_factory=list)
    pieces: dict[tuple[Value, int | None], Var] = field(default_factory=dict)

    def fresh(self, type: Type, axis: int | None = None) -> Var:
        return Var(next(self.ids), type.shaped(self.length if k == axis else size for k, size in enumerate(type.shape)))

    def emit(self, kind: str, operands: tuple[Value, ...], type: Type, **attrs: tuple[int, ...]) -> Var:
        op = Op(f"stablehlo.{kind}", operands, (self.fresh(type),), self.reducer.stage, source=self.reducer.source)
        self.ops.append(op.with_attrs(**attrs))
        return op.results[0]

    def fill(self, scalar: Value, type: Type) -> Var:
        return self.emit("broadcast_in_dim", (scalar,), type, broadcast_dimensions=())

    def corner(self, value: Value, axis: int) -> list[Value]:
        return [self.start if k == axis else Literal.of(0, "int32") for k in range(len(value.type.shape))]

    def piece(self, value: Value, axis: int) -> Var:
        if (value, axis) not in self.pieces:
            type, operands = self.fresh(value.type, axis).type, (value, *self.corner(value, axis))
            self.pieces[value, axis] = self.emit("dynamic_slice", operands, type, slice_sizes=type.shape)
        return self.pieces[value, axis]

    def cut(self, op: Op, axis: Axis) -> list[Var]:
        """Emits the op on this trip's pieces of its operands, and returns the pieces of its results."""
        operands = tuple(
            self.piece(v, axis.operands[k]) if k in axis.operands else v for k, v in enumerate(op.operands)
        )
        results = [self.fresh(var.type, axis.result) for var in op.results]
        self.ops.append(on_piece(op, operands, tuple(results)))
        if op.kind == "iota" and op.integer("iota_dimension") == axis.result:
            type = results[0].type
            results = [
                self.emit(
                    "add", (*results, self.fill(self.emit("convert", (self.start,), type.shaped(())), type)), type
                )
            ]
        self.pieces |= {(var, axis.result): piece for var, piece in zip(op.results, results)}
        return results


RULE = Rule("in-pieces", "its large temporary computed in pieces, in a loop over one axis", _match)
