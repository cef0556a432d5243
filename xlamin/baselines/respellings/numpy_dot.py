"""Has NumPy compute a product of complex matrices."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op


def numpy_dot(x: ArrayLike, y: ArrayLike, *, axes: Any) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.tensordot(np.asarray(x), np.asarray(y), axes)


def _match(op: Op, graph: Graph) -> Call | None:
    if op.kind != "dot_general" or op.type.kind != "complex":
        return None
    numbers = op.fields("dot_dimension_numbers")
    if numbers.get("lhs_batching_dimensions") or any(value.type.dtype != op.type.dtype for value in op.operands):
        return None
    axes = tuple(numbers.get(f"{side}_contracting_dimensions", ()) for side in ("lhs", "rhs"))
    return Call(numpy_dot, op.operands, op.results, {"axes": axes}, on_host=True)


RULE = Rule("dot", "the complex product done by NumPy", _match)
