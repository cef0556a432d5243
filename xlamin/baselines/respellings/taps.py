"""A convolution of integers as a sum of matrix products, one for each tap."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xlamin.baselines.respellings import convolutions
from xlamin.baselines.respellings.base import MOST_TAPS, Call, Graph, Rule
from xlamin.program.graph import Op


def conv_by_taps(lhs: Array, rhs: Array, *, window_strides: Any, padding: Any, dimension_numbers: Any) -> Array:
    """A convolution as a sum of matrix products, one for each tap."""
    (n, c, *axes), (o, i, *window), out_spec = lax.conv_dimension_numbers(lhs.shape, rhs.shape, dimension_numbers)
    pads = [(0, 0, 0), *((low, high, 0) for low, high in padding), (0, 0, 0)]
    x, w = lax.pad(lhs.transpose(n, *axes, c), lhs.dtype.type(0), pads), rhs.transpose(*window, i, o)
    taps, strides = np.array([1, *w.shape[:-2], 1]), (1, *window_strides, 1)
    total = sum(lax.slice(x, tap, x.shape - taps + tap + 1, strides) @ w[tap[1:-1]] for tap in np.ndindex(*taps))
    return jnp.moveaxis(total, -1, 1).transpose(np.argsort(out_spec))


def _match(op: Op, graph: Graph) -> Call | None:
    conv = convolutions.read(op)
    if not conv or op.type.kind not in ("int", "uint") or math.prod(conv.window) > MOST_TAPS:
        return None
    if {conv.feature_group_count, conv.batch_group_count, *conv.lhs_dilation, *conv.rhs_dilation} != {1}:
        return None
    return Call(conv_by_taps, op.operands, op.results, conv.keywords("window_strides", "padding", "dimension_numbers"))


RULE = Rule("taps", "the convolution written as a matrix product for each tap", _match)
