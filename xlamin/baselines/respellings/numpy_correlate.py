"""Has NumPy compute a convolution of one signal with one filter, such as `jnp.convolve` makes."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from xlamin.baselines.respellings import convolutions
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op


def numpy_correlate(signal: ArrayLike, taps: ArrayLike, *, padding: Any, shape: Any) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.correlate(np.pad(np.asarray(signal).ravel(), padding), np.asarray(taps).ravel()).reshape(shape)


def _match(op: Op, graph: Graph) -> Call | None:
    conv = convolutions.read(op)
    if not conv or len(conv.window) != 1 or op.type.dtype not in ("float32", "float64") or min(conv.padding[0]) < 0:
        return None
    is_one_signal = math.prod(op.type.shape) == op.type.shape[conv.dimension_numbers[2].index("W")]
    if not is_one_signal or {conv.input_features, *conv.window_strides, *conv.lhs_dilation, *conv.rhs_dilation} != {1}:
        return None
    keywords = {"padding": conv.padding[0], "shape": op.type.shape}
    return Call(numpy_correlate, op.operands, op.results, keywords, on_host=True)


RULE = Rule("correlate", "the convolution done by NumPy", _match)
