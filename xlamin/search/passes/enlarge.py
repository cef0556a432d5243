"""A pump: where a fault needs some total of memory, larger arrays reach it with fewer ops."""

from xlamin.measure.heap import MAPPED_BYTES
from xlamin.program.graph import Program, variables
from xlamin.search.passes.shapes import doubled


def enlarge_arrays(program: Program) -> Program | None:
    """Several arrays must fit in what glibc keeps, or the baseline would page-fault on them too."""
    fits = 8 * max(var.type.bytes for var in variables(program)) <= MAPPED_BYTES
    is_seeded = not any(each.key for each in program.inputs)
    return doubled(program) if fits and is_seeded else None
