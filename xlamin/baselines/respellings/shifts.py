"""A depthwise convolution, or one of a single channel, as a sum of shifted multiplies."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xlamin.baselines.respellings import convolutions
from xlamin.baselines.respellings.base import MOST_TAPS, Call, Graph, Rule
from xlamin.program.graph import Op


def conv_by_shifts(
    lhs: Array, rhs: Array, window_strides: Any, padding: Any, *, dimension_numbers: Any = None, **more: Any
) -> Array:
    """A depthwise convolution as a sum of shifted multiplies."""
    spec, (o, i, *axes), out_spec = lax.conv_dimension_numbers(lhs.shape, rhs.shape, dimension_numbers)
    order, ones = np.argsort(spec), [1] * len(axes)
    given = np.take(rhs.shape, axes), window_strides, more.get("lhs_dilation") or ones, more.get("rhs_dilation") or ones
    taps, strides, holes, gaps = (np.array([1, 1, *each])[order] for each in given)
    reach = (taps - 1) * gaps
    pads = lax.padtype_to_pads(lhs.shape, reach + 1, strides, padding) if isinstance(padding, str) else None
    pads = np.column_stack([pads or np.array([(0, 0), (0, 0), *padding])[order], holes - 1])
    x = lax.pad(jnp.repeat(lhs, rhs.shape[o] // lhs.shape[spec[1]], spec[1]), lhs.dtype.type(0), [*map(tuple, pads)])
    w = rhs.transpose(np.array([i, o, *axes])[order]).astype(jnp.promote_types(rhs.dtype, "float32"))
    shifted = {tap: lax.slice(x, tap * gaps, x.shape - reach + tap * gaps, strides) for tap in np.ndindex(*taps)}
    total = sum(part * lax.slice(w, tap, w.shape - taps + tap + 1) for tap, part in shifted.items())
    return jnp.transpose(total, np.take(spec, np.argsort(out_spec))).astype(lhs.dtype)


def _match(op: Op, graph: Graph) -> Call | None:
    conv = convolutions.read(op)
    if not conv or conv.input_features != 1 or conv.batch_group_count != 1 or math.prod(conv.window) > MOST_TAPS:
        return None
    if op.type.kind not in ("float", "complex"):
        return None
    keywords = conv.keywords("window_strides", "padding", "lhs_dilation", "rhs_dilation", "dimension_numbers")
    return Call(conv_by_shifts, op.operands, op.results, keywords, stands_for=("conv_general_dilated",))


RULE = Rule("shifts", "the convolution written as a sum of shifted multiplies", _match)
