"""Takes back a gather's or scatter's promise of sorted or unique indices, where an edit may have broken it.

Under a broken promise, XLA may rightly give any result.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from xlamin.program.graph import Literal, Op, Program, Value, walk

PROMISES = ("indices_are_sorted", "unique_indices")


def with_true_promises(program: Program, before: Program | None = None) -> Program:
    """Takes back each promise about indices that are seeded, or not computed as they were in `before`."""
    if not (promising := [op for op in walk(program.ops) if _promises(op)]):
        return program
    origins = _origins(program)
    earlier = _origins(before) if before else origins
    known = {op.id: earlier[_indices(op)] for op in walk((before or program).ops) if _promises(op)}
    broken = {op.id for op in promising if origins[_indices(op)] is None or origins[_indices(op)] != known.get(op.id)}

    def changed(op: Op) -> Op:
        attrs = tuple(each for each in op.attrs if each[0] not in PROMISES) if op.id in broken else op.attrs
        regions = tuple(replace(region, ops=tuple(map(changed, region.ops))) for region in op.regions)
        return replace(op, attrs=attrs, regions=regions)

    return replace(program, ops=tuple(map(changed, program.ops))) if broken else program


def _indices(op: Op) -> Value:
    return op.operands[len(op.results)]


def _promises(op: Op) -> bool:
    """Returns whether the op has a promise that could be false, which takes more than one index."""
    if not any(op.flag(name) for name in PROMISES):
        return False
    numbers = op.fields("dimension_numbers") or op.fields("scatter_dimension_numbers")
    (vector_axis,) = numbers.get("index_vector_dim", (0,))
    return any(size > 1 for axis, size in enumerate(_indices(op).type.shape) if axis != vector_axis)


def _origins(program: Program) -> dict[Value, int | None]:
    """Returns for each value a hash of how it is computed, or None where seeded values go into it."""
    found: dict[Value, int | None] = {}
    for each in program.inputs:
        is_seeded = not each.key and each.low != each.high
        found[each.var] = None if is_seeded else hash((each.key, str(each.low), each.var.type))

    def of(values: Iterable[Value]) -> list[int | None]:
        return [hash(value) if isinstance(value, Literal) else found.get(value, 0) for value in values]

    def visit(ops: Iterable[Op]) -> None:
        for op in ops:
            # What a region's parameters and results hold can depend on anything within the op.
            parts = [op] if not op.regions else list(walk([op]))
            taken = of(value for part in parts for value in part.operands)
            taken += of(value for part in parts for region in part.regions for value in region.results)
            spelling = [(part.name, part.attrs, part.type) for part in parts]
            origin = None if None in taken else hash((*spelling, *taken))
            for var in (*op.results, *(param for region in op.regions for param in region.params)):
                found[var] = None if origin is None else hash((origin, var.type))
            for region in op.regions:
                visit(region.ops)

    visit(program.ops)
    return found
