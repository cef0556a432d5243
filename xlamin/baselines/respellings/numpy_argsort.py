"""Has NumPy compute an argsort."""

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
    if len(op.operands) != 2 or (axis := sorts.axis_of(op)) is None or op.results[0] in graph.used:
        return None
    positions = graph.made.get(op.operands[1])
    if not positions or positions.kind != "iota" or positions.integer("iota_dimension") != axis:
        return None
    return Call(
        numpy_argsort, op.operands[:1], op.results[1:], {"axis": axis, "dtype": positions.type.dtype}, on_host=True
    )


RULE = Rule("argsort", "the argsort done by NumPy", _match)
