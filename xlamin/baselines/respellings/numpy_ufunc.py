"""Has NumPy compute an elementwise function for which XLA's CPU backend may call the C library for each element."""

import numpy as np
from numpy.typing import ArrayLike

from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op

_UFUNCS = {
    "sine": "sin",
    "cosine": "cos",
    "tan": "tan",
    "cbrt": "cbrt",
    "power": "power",
    "atan2": "arctan2",
    "log": "log",
}


def numpy_ufunc(*arrays: ArrayLike, name: str) -> np.ndarray:
    with np.errstate(all="ignore"):
        return getattr(np, name)(*map(np.asarray, arrays))


def _match(op: Op, graph: Graph) -> Call | None:
    if op.kind not in _UFUNCS or op.type.dtype not in ("float32", "float64") or not op.type.shape:
        return None
    return Call(numpy_ufunc, op.operands, op.results, {"name": _UFUNCS[op.kind]}, on_host=True)


RULE = Rule("ufunc", "the elementwise function done by NumPy", _match)
