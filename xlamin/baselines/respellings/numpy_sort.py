"""Has NumPy sort one array."""

import numpy as np
from numpy.typing import ArrayLike

from xlamin.baselines.respellings import sorts
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op


def numpy_sort(x: ArrayLike, *, axis: int) -> np.ndarray:
    """A stable sort. Only zeros and NaNs can be equal and yet differ, so their order is put back afterwards."""
    rows = np.moveaxis(np.asarray(x), axis, -1)
    ordered = np.sort(rows)
    if rows.dtype.kind == "f":
        least = np.finfo(np.promote_types(rows.dtype, "float32")).tiny  # XLA's CPU takes what is smaller for zero
        ordered[np.abs(ordered) < least] = rows[np.abs(rows) < least]
        ordered[np.isnan(ordered)] = rows[np.isnan(rows)]
    return np.moveaxis(ordered, -1, axis)


def _match(op: Op, graph: Graph) -> Call | None:
    if len(op.operands) != 1 or (axis := sorts.axis_of(op)) is None:
        return None
    return Call(numpy_sort, op.operands, op.results, {"axis": axis}, on_host=True)


RULE = Rule("sort", "the sort done by NumPy", _match)
