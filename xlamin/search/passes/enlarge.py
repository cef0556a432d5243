"""Makes a program's arrays larger. Where a fault needs some total of memory, they reach it with fewer ops."""

import math

from xlamin.program.graph import Program, variables
from xlamin.search.passes.base import MOST_BYTES, Context
from xlamin.search.passes.shapes import doubled


def enlarged(program: Program, factor: float, most_bytes: int = MOST_BYTES) -> Program | None:
    """Returns the program with arrays that are larger by at least this factor, or None if they cannot be."""
    if any(each.key for each in program.inputs):
        return None
    for _ in range(math.ceil(math.log2(factor))):
        if 2 * max(var.type.bytes for var in variables(program)) > most_bytes or not (grown := doubled(program)):
            return None
        program = grown
    return program


def larger_arrays(program: Program, context: Context) -> Program | None:
    """Returns the program with arrays of twice the size, or None if they cannot grow.

    On small arrays, a baseline without jit loses its lead to the cost of dispatch.
    """
    return enlarged(program, 2, context.most_bytes)
