"""The gradient of a depthwise convolution's kernel as one sum for each tap."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xlamin.baselines.respellings import convolutions
from xlamin.baselines.respellings.base import MOST_TAPS, Call, Graph, Rule
from xlamin.program.graph import Op


def conv_by_sums(
    lhs: Array, rhs: Array, *, window_strides: Any, padding: Any, dimension_numbers: Any, rhs_dilation: Any = None
) -> Array:
    """A convolution with a batch group for each output feature, as one sum for each of its few output positions."""
    (n, c, *axes), (o, i, *window), out_spec = lax.conv_dimension_numbers(lhs.shape, rhs.shape, dimension_numbers)
    pads = [(0, 0, 0), *((low, high, 0) for low, high in padding), (0, 0, 0)]
    x, w = lax.pad(lhs.transpose(c, *axes, n), lhs.dtype.type(0), pads), rhs.transpose(i, *window, o)
    strides, gaps = (np.array([1, *(each or [1] * len(axes)), 1]) for each in (window_strides, rhs_dilation))
    span = np.subtract(w.shape, 1) * gaps + 1
    size, summed = (x.shape - span) // strides + 1, tuple(range(w.ndim - 1))
    sums = [(lax.slice(x, at * strides, at * strides + span, gaps) * w).sum(summed) for at in np.ndindex(*size)]
    return jnp.stack(sums, 1).reshape(1, -1, *size[1:-1]).transpose(np.argsort(out_spec))


def _match(op: Op, graph: Graph) -> Call | None:
    conv = convolutions.read(op)
    if not conv or conv.batch_group_count == 1 or set(conv.lhs_dilation) != {1}:
        return None
    sizes = dict(zip(conv.dimension_numbers[2], op.type.shape))
    if (sizes.pop("N"), sizes.pop("C")) != (1, conv.batch_group_count) or math.prod(sizes.values()) > MOST_TAPS:
        return None
    if op.type.dtype not in ("float32", "float64"):
        return None
    keywords = conv.keywords("window_strides", "padding", "rhs_dilation", "dimension_numbers")
    return Call(conv_by_sums, op.operands, op.results, keywords)


RULE = Rule("filter-sums", "the batch-grouped convolution written as a sum for each output position", _match)
