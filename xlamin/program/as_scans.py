"""Turns chains into real scans, which XLA sees rolled: the form that a user gets by writing `lax.scan`."""

import itertools
from collections.abc import Iterator

from msgspec.structs import replace

from xlamin.program.chains import count_of, differs_by_repeat
from xlamin.program.edit import map_ops
from xlamin.program.graph import BROADCAST, JOIN, RAMP, ROW, Block, Op, Program, Type, Value, Var, next_id
from xlamin.program.prune import fold


def as_scans(program: Program) -> Program:
    ids = itertools.count(next_id(program))
    program = map_ops(program, lambda op: _Builder(op, ids).scan() if op.is_chain else [op])
    return fold(map_ops(program, lambda op: _Builder(op, ids).reader() if op.name in (ROW, JOIN) else [op]))


class _Builder:
    """Makes the plain ops that take the place of one op."""

    def __init__(self, op: Op, ids: Iterator[int]) -> None:
        self._op, self._ids, self._ops = op, ids, list[Op]()

    def scan(self) -> list[Op]:
        """Returns the ops of the chain as a scan.

        What differs from repeat to repeat becomes an array that it steps through.
        """
        chain, (body,) = self._op, self._op.regions
        differing = [op for op in body.ops if differs_by_repeat(op)]
        rows = [self._of_all_repeats(op, count_of(chain)) for op in differing]
        params = (*body.params, *(op.results[0] for op in differing))
        block = Block(params, tuple(op for op in body.ops if not differs_by_repeat(op)), body.results)
        scan = replace(chain, operands=(*chain.operands, *rows), regions=(block,), attrs=())
        scan = replace(scan, stage=replace(scan.stage, is_loop=False))
        return [*self._ops, scan.with_attrs(length=count_of(chain), carries=chain.carries)]

    def reader(self) -> list[Op]:
        """Returns the plain ops for a `row` or a `join`, which read one row of a stack or all of them."""
        op, stack = self._op, self._op.operands[0]
        if op.name == ROW:
            value = self._rows(stack, op.integer("start"), 1, 1)
        else:
            order = list(range(1, len(stack.type.shape)))
            order.insert(op.integer("dimension"), 0)
            shape = (stack.type.shape[axis] for axis in order)
            value = self._add("stablehlo.transpose", [stack], stack.type.shaped(shape), permutation=order)
        return [*self._ops, Op("stablehlo.reshape", (value,), op.results, op.stage, source=op.source)]

    def _of_all_repeats(self, op: Op, count: int) -> Value:
        whole = op.type.shaped((count, *op.type.shape))
        if op.name == ROW:
            return self._rows(op.operands[0], op.integer("start"), op.integer("step"), count)
        if op.name == RAMP:
            start, step = (self._add(BROADCAST, [each], whole, broadcast_dimensions=()) for each in op.operands)
            steps = self._add(
                "stablehlo.multiply", [self._add("stablehlo.iota", [], whole, iota_dimension=0), step], whole
            )
            return self._add("stablehlo.add", [start, steps], whole)
        rows = [self._add("stablehlo.reshape", [each], op.type.shaped((1, *op.type.shape))) for each in op.operands]
        return self._add("stablehlo.concatenate", [rows[k % len(rows)] for k in range(count)], whole, dimension=0)

    def _rows(self, array: Value, start: int, step: int, count: int) -> Value:
        length, *rest = array.type.shape
        start = max(-length, min(length - 1, start)) % length
        first, last = sorted((start, start + step * (count - 1)))
        bounds = {"start_indices": (first, *[0] * len(rest)), "limit_indices": (last + 1, *rest)}
        type = array.type.shaped((count, *rest))
        rows = self._add("stablehlo.slice", [array], type, strides=(abs(step), *[1] * len(rest)), **bounds)
        return rows if step > 0 else self._add("stablehlo.reverse", [rows], type, dimensions=(0,))

    def _add(self, name: str, operands: list[Value], type: Type, **attrs: int | tuple[int, ...] | list[int]) -> Value:
        result, stage = Var(next(self._ids), type), replace(self._op.stage, is_loop=False)
        self._ops.append(Op(name, tuple(operands), (result,), stage, source=self._op.source).with_attrs(**attrs))
        return result
