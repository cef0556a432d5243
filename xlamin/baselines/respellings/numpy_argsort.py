"""An argsort, or another sort of arrays by a key, by NumPy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xlamin.baselines.respellings import sorts
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op


def numpy_argsort(keys: ArrayLike, *arrays: ArrayLike, axis: int, dtype: str = "") -> Any:
    """The stable order of `keys` as `dtype`, or else the arrays in that order. Short keys are packed with indices."""
    rows = np.moveaxis(np.asarray(keys), axis, -1)
    if rows.dtype.kind == "f":
        rows = rows.astype(np.promote_types(rows.dtype, "float32"), copy=False)
        bits = np.abs(rows).view(f"i{rows.itemsize}")
        bits = np.where(np.abs(rows) < np.finfo(rows.dtype).tiny, 0, bits)  # XLA's CPU takes these for zero
        rows = np.where(np.isnan(rows), np.iinfo(bits.dtype).max, bits * (1 - 2 * (rows < 0).astype(bits.dtype)))
    if rows.itemsize > 4:
        order = np.argsort(rows, kind="stable")
    else:
        packed = rows.astype("int64", order="C")
        packed <<= 31
        packed |= np.arange(rows.shape[-1])
        packed.sort()
        order = np.bitwise_and(packed, 2**31 - 1, out=packed)
    order = np.moveaxis(order, -1, axis)
    if dtype:
        return order.astype(dtype)
    ordered = [np.take_along_axis(np.asarray(array), order, axis) for array in arrays]
    return ordered if len(ordered) > 1 else ordered[0]


def _match(op: Op, graph: Graph) -> Call | None:
    if len(op.operands) < 2 or (axis := sorts.axis_of(op, graph)) is None or not op.flag("is_stable"):
        return None
    arrays, results = zip(*((value, var) for value, var in zip(op.operands, op.results) if var in graph.used))
    made = graph.made.get(arrays[0])
    if len(arrays) == 1 and made and made.kind == "iota" and made.integer("iota_dimension") == axis:
        return Call(numpy_argsort, op.operands[:1], results, {"axis": axis, "dtype": made.type.dtype}, on_host=True)
    return Call(numpy_argsort, (op.operands[0], *arrays), results, {"axis": axis}, on_host=True)


RULE = Rule("argsort", "the sort done by NumPy", _match)
