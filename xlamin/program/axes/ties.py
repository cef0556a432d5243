"""Finds which axes of which values must change size together."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from xlamin.program.graph import CASE, JOIN, ROW, SCAN, SHARD_MAP, WHILE, Op, Program, Value, Var, variables, walk

Axis = tuple[Value, int]
Ties = Iterator[Sequence[Axis]]
_BY_SIZE = ("gather", "scatter", "custom_call", "triangular_solve", "cholesky", "dot", "convolution")


def tied_axes(program: Program) -> list[set[Axis]]:
    """Returns the sets of axes that must change size together, in the order of their first values.

    They are only a good guess, so MLIR's verifier has the last word.
    """
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and most commands never get here

    axes = [axis for var in variables(program) for axis in _axes(var)]
    sets = DisjointSet(axes)
    pairs = [tie for pair in zip(program.outputs, program.twins) for tie in _by_position(*pair)]
    for tie in [*pairs, *(tie for op in walk(program.ops) for tie in _ties(op))]:
        for axis in tie[1:]:
            sets.merge(tie[0], axis)
    return sets.subsets()


def _axes(value: Value) -> list[Axis]:
    return [(value, axis) for axis in range(len(value.type.shape))]


def size_of(axis: Axis) -> int:
    return axis[0].type.shape[axis[1]]


def _by_position(*values: Value) -> Ties:
    return zip(*(_axes(value) for value in values if value.type.shape))


def _ties(op: Op) -> Ties:
    x, y = op.operands[0] if op.operands else op.results[0], op.results[0]
    if op.name in (SCAN, WHILE, CASE):
        yield from _control_flow(op)
    elif op.name == ROW:
        yield from zip(_axes(x)[1:], _axes(y))
    elif op.name == JOIN:
        is_stacked = len(y.type.shape) == len(x.type.shape)
        own = [axis for axis in _axes(y) if axis[1] != op.integer("dimension")]
        yield from zip((axis for axis in _axes(x)[1:] if is_stacked or axis[1] != 1 + op.integer("dimension")), own)
    elif op.name == SHARD_MAP:
        for whole, block in (*zip(op.operands, op.regions[0].params), *zip(op.results, op.regions[0].results)):
            yield from _by_position(whole, block)
    elif op.kind == "broadcast_in_dim":
        pairs = (((x, k), (y, axis)) for k, axis in enumerate(op.ints("broadcast_dimensions")))
        yield from (pair for pair in pairs if size_of(pair[0]) == size_of(pair[1]))
    elif op.kind == "transpose":
        yield from (((x, axis), (y, k)) for k, axis in enumerate(op.ints("permutation")))
    elif op.kind == "reduce":
        yield from _by_position(*op.operands)
        yield from zip((axis for axis in _axes(x) if axis[1] not in op.ints("dimensions")), *map(_axes, op.results))
    elif op.kind == "dot_general":
        yield from _dot(op)
    elif op.kind == "reshape":
        yield from _reshape(x, y)
    elif op.kind == "optimization_barrier":
        yield from (tie for pair in zip(op.operands, op.results) for tie in _by_position(*pair))
    elif op.kind in _BY_SIZE:
        by_size = defaultdict(list)
        for axis in (axis for value in (*op.operands, *op.results) for axis in _axes(value)):
            by_size[size_of(axis)].append(axis)
        yield from (axes for size, axes in by_size.items() if size > 1)
    else:
        yield from _by_position(*op.operands, *op.results)


def _control_flow(op: Op) -> Ties:
    if op.name == CASE:
        for k, result in enumerate(op.results):
            yield from _by_position(result, *(branch.results[k] for branch in op.regions))
        return
    body, n = op.regions[-1], op.carries
    for k in range(n):
        yield from _by_position(op.operands[k], op.results[k], body.results[k], *(r.params[k] for r in op.regions))
    stacked = [*zip(op.operands[n:], body.params[n:]), *zip(op.results[n:], body.results[n:])]
    yield [(whole, 0) for whole, _ in stacked]
    for whole, row in stacked:
        yield from zip(_axes(whole)[1:], _axes(row))


def _dot(op: Op) -> Ties:
    numbers = op.fields("dot_dimension_numbers")
    batch, contracted, free = [], [], []
    for side, value in zip(("lhs", "rhs"), op.operands):
        batch.append([(value, axis) for axis in numbers.get(f"{side}_batching_dimensions", ())])
        contracted.append([(value, axis) for axis in numbers.get(f"{side}_contracting_dimensions", ())])
        free += [axis for axis in _axes(value) if axis not in batch[-1] + contracted[-1]]
    yield from (*zip(*batch), *zip(*contracted), *zip(batch[0] + free, _axes(op.results[0])))


def _reshape(x: Value, y: Var) -> Ties:
    """Yields a tie for each group of axes that hold the same elements: the longest on each side of the reshape."""
    sides = [[axis for axis in _axes(value) if size_of(axis) > 1] for value in (x, y)]
    while all(sides):
        groups = [[side.pop(0)] for side in sides]
        while len({*(counts := [math.prod(map(size_of, group)) for group in groups])}) > 1:
            smaller = counts.index(min(counts))
            if not sides[smaller]:
                return
            groups[smaller].append(sides[smaller].pop(0))
        yield [max(group, key=size_of) for group in groups]
