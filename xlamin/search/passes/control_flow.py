"""Simplifies loops and conditionals. The count of a chain has moves of its own."""

import itertools
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from xlamin.program.edit import swap_op
from xlamin.program.graph import BROADCAST, CASE, SCAN, WHILE, Block, Op, Program, Value, Var, next_id, producers
from xlamin.search.passes.base import Context, Move, editable_ops


def _named(program: Program, *names: str) -> list[Op]:
    return [op for op in editable_ops(program) if op.name in names and not op.is_chain]


def _stacked(row: Value, stack: Var, loop: Op) -> Op:
    return Op(BROADCAST, (row,), (stack,), loop.stage).with_attrs(broadcast_dimensions=range(1, len(stack.type.shape)))


def take_body(program: Program, context: Context) -> Iterator[Move]:
    """Replaces a loop by one trip."""

    def once(loop: Op) -> Program:
        body, n = loop.regions[-1], loop.carries
        substitutes: dict[Var, Value] = dict(
            [*zip(body.params[:n], loop.operands), *zip(loop.results[:n], body.results)]
        )
        stacks = [_stacked(row, stack, loop) for stack, row in zip(loop.results[n:], body.results[n:])]
        rows = context.stand_ins(program)([(param, loop) for param in body.params[n:]])
        return swap_op(program, loop, [*body.ops, *stacks], substitutes, rows)

    return (partial(once, loop) for loop in _named(program, SCAN, WHILE))


def take_branch(program: Program, context: Context) -> Iterator[Move]:
    for case in _named(program, CASE):
        for branch in case.regions:
            yield partial(swap_op, program, case, branch.ops, dict(zip(case.results, branch.results)))


def count_trips(program: Program, context: Context) -> Iterator[Move]:
    """Replaces a loop's condition by a fixed number of trips."""
    for loop in _named(program, WHILE):
        for length in (2, 100):
            scan = replace(loop, name=SCAN, regions=loop.regions[1:], attrs=())
            yield partial(swap_op, program, loop, [scan.with_attrs(length=length, carries=loop.carries)])


def fewer_loop_values(program: Program, context: Context) -> Iterator[Move]:
    """Holds a carried value at its start, or gives every trip the same row."""

    def same_row(scan: Op, k: int) -> Program:
        (body,) = scan.regions
        body, row = replace(body, params=body.params[:k] + body.params[k + 1 :]), body.params[k]
        fewer = replace(scan, operands=scan.operands[:k] + scan.operands[k + 1 :], regions=(body,))
        return swap_op(program, scan, [fewer], inputs=context.stand_ins(program)([(row, scan)]))

    for loop in (op for op in editable_ops(program) if op.name in (SCAN, WHILE)):
        body = loop.regions[-1]
        for k in range(loop.carries):
            held = replace(body, results=(*body.results[:k], body.params[k], *body.results[k + 1 :]))
            yield partial(swap_op, program, loop, [replace(loop, regions=(*loop.regions[:-1], held))])
        for k in range(loop.carries, len(loop.operands)):
            yield partial(same_row, loop, k)


def sum_rows(program: Program, context: Context) -> Iterator[Move]:
    """Carries a sum in place of a stack. The last row alone would let an unrolled baseline skip the other trips."""

    def summed(scan: Op, k: int, row: Var, maker: Op) -> Program:
        (body,), n, stack = scan.regions, scan.carries, scan.results[k]
        ids = itertools.count(next_id(program))
        start, before, after = (Var(next(ids), row.type) for _ in range(3))
        # The sum takes the stack's id, by which a cure may know the loop.
        total, repeated = Var(stack.id, row.type), Var(next(ids), stack.type)
        body = Block(
            (*body.params[:n], before, *body.params[n:]),
            (*body.ops, Op("stablehlo.add", (before, row), (after,), body.ops[-1].stage)),
            (*body.results[:n], after, *body.results[n:k], *body.results[k + 1 :]),
        )
        summing = replace(
            scan,
            operands=(*scan.operands[:n], start, *scan.operands[n:]),
            results=(*scan.results[:n], total, *scan.results[n:k], *scan.results[k + 1 :]),
            regions=(body,),
        )
        (like_row,) = context.stand_ins(program)([(row, maker)])
        ops = [summing.with_attrs(carries=n + 1), _stacked(total, repeated, scan)]
        return swap_op(program, scan, ops, {stack: repeated}, [replace(like_row, var=start)])

    for scan in _named(program, SCAN):
        made = producers(scan.regions[0].ops)
        for k, row in enumerate(scan.regions[0].results):
            if k >= scan.carries and isinstance(row, Var) and row in made and row.type.kind != "bool":
                yield partial(summed, scan, k, row, made[row])


def fewer_trips(program: Program, context: Context) -> Iterator[Move]:
    """Cuts the trips of scans that have no arrays to step through or stack. The others shrink with those arrays."""
    for scan in _named(program, SCAN):
        if len(scan.operands) == len(scan.results) == scan.carries:
            for factor in (100, 10, 2):
                yield partial(
                    swap_op, program, scan, [scan.with_attrs(length=max(2, scan.integer("length") // factor))]
                )
