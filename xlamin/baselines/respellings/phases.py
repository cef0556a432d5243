"""Writes an input-dilated (transposed) convolution as plain ones.

Padding the input first would gain nothing, as XLA folds the pad back into the convolution.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xlamin.baselines.respellings import convolutions
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op

_MOST_PHASES = 64  # each is a convolution to compile


def conv_by_phases(
    lhs: Array, rhs: Array, *, padding: Any, lhs_dilation: Any, dimension_numbers: Any, feature_group_count: int = 1
) -> Array:
    """An input-dilated convolution as one plain convolution for each phase of its output, interleaved."""
    specs = lax.conv_dimension_numbers(lhs.shape, rhs.shape, dimension_numbers)
    x, w = lhs.transpose(specs.lhs_spec), rhs.transpose(specs.rhs_spec)
    step, (low, high), size, window = np.array(lhs_dilation), np.transpose(padding), x.shape[2:], w.shape[2:]
    length = np.subtract(size, 1) * step + low + high + 2 - window
    count, phases = -(-length // step), []
    for phase in np.ndindex(*step):
        first = (low - phase) % step  # the first tap that meets an element of the input
        taps = w[(..., *(slice(start, None, stride) for start, stride in zip(first, step)))]
        before = (low - phase - first) // step
        pads = np.column_stack([before, count + taps.shape[2:] - 1 - before - size]).tolist()
        if taps.size:
            padded = lax.pad(x, x.dtype.type(0), [(0, 0, 0), (0, 0, 0), *((a, b, 0) for a, b in pads)])
            ones = (1,) * len(step)
            phases.append(
                lax.conv_general_dilated(padded, taps, ones, "VALID", feature_group_count=feature_group_count)
            )
        else:
            phases.append(jnp.zeros((len(x), len(w), *count), x.dtype))
    axes = np.arange(len(step))
    y = jnp.moveaxis(jnp.stack(phases).reshape(*step, len(x), len(w), *count), axes, 3 + 2 * axes)
    y = y.reshape(len(x), len(w), *(count * step))[(..., *map(slice, length))]
    return y.transpose(np.argsort(specs.out_spec))


def _match(op: Op, graph: Graph) -> Call | None:
    conv = convolutions.read(op)
    if not conv or not 1 < math.prod(conv.lhs_dilation) <= _MOST_PHASES or conv.batch_group_count != 1:
        return None
    if {*conv.window_strides, *conv.rhs_dilation} != {1} or min(map(min, conv.padding)) < 0:
        return None
    groups = ("feature_group_count",) if conv.feature_group_count > 1 else ()
    keywords = conv.keywords("padding", "lhs_dilation", "dimension_numbers", *groups)
    return Call(conv_by_phases, op.operands, op.results, keywords)


RULE = Rule("phases", "the input-dilated convolution written as plain ones over its phases", _match)
