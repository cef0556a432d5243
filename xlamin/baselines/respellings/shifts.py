"""Writes a depthwise convolution, or one of a single channel, as a sum of shifted multiplies."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xlamin.baselines.helper_source import under_jit_without_mesh
from xlamin.baselines.respellings import convolutions
from xlamin.baselines.respellings.base import MOST_TAPS, Call, DropIn, Graph, Rule
from xlamin.program.graph import Op


def sum_of_shifts(
    image: Array, kernel: Array, window_strides: Any, padding: Any, lhs_dilation: Any, rhs_dilation: Any, axes: Any
) -> Array:
    """Computes a depthwise convolution as the sum, over the kernel's taps, of a weight times a shifted image."""
    (batch, channel, *spatial), (kernel_out, kernel_in, *kernel_spatial), result_axes = axes
    wide = jnp.promote_types(image.dtype, "float32")
    # With the channels last, the weights of one tap broadcast over all other axes.
    x = image.transpose(batch, *spatial, channel).astype(wide)
    weights = kernel.transpose(kernel_in, *kernel_spatial, kernel_out)[0].astype(wide)
    x = jnp.repeat(x, weights.shape[-1] // x.shape[-1], axis=-1)
    pads = [(low, high, dilation - 1) for (low, high), dilation in zip(padding, lhs_dilation)]
    x = lax.pad(x, wide.type(0), [(0, 0, 0), *pads, (0, 0, 0)])

    window, total = weights.shape[:-1], jnp.zeros((), wide)
    lengths = np.array(x.shape[1:-1]) - (np.array(window) - 1) * rhs_dilation
    for tap in np.ndindex(*window):
        start = np.array(tap) * rhs_dilation
        shifted = lax.slice(x, (0, *start, 0), (len(x), *(start + lengths), x.shape[-1]), (1, *window_strides, 1))
        total += shifted * lax.broadcast(weights[tap], shifted.shape[:-1])
    return jnp.moveaxis(total, (0, -1, *range(1, x.ndim - 1)), result_axes).astype(image.dtype)


def conv_by_shifts(lhs: Array, rhs: Array, *args: Any, **kwargs: Any) -> Array:
    """Computes `lax.conv_general_dilated`, by shifted multiplies where it is depthwise and its window is small."""

    def convolve(lhs: Array, rhs: Array) -> Array:
        return lax.conv_general_dilated(lhs, rhs, *args, **kwargs)

    if not under_jit_without_mesh():
        return convolve(lhs, rhs)
    # JAX's own record of the op has the options in one form, however they were written.
    *conversions, op = jax.make_jaxpr(convolve)(lhs, rhs).eqns
    options, result = op.params, op.outvars[0].aval
    axes = options["dimension_numbers"]
    _, inputs, *window = (rhs.shape[axis] for axis in axes.rhs_spec)
    is_depthwise = inputs == 1 and options["batch_group_count"] == 1 and lhs.size * rhs.size * result.size > 0
    is_float = lhs.dtype == rhs.dtype == result.dtype and jnp.issubdtype(result.dtype, jnp.inexact)
    if conversions or result.weak_type or not (is_depthwise and is_float) or np.prod(window) > 256:
        return convolve(lhs, rhs)
    dilations = options["lhs_dilation"], options["rhs_dilation"]
    return sum_of_shifts(lhs, rhs, options["window_strides"], options["padding"], *dilations, axes)


_DROP_IN = DropIn(
    "jax.lax.conv_general_dilated",
    conv_by_shifts,
    "XLA's convolution is slow where each channel has a kernel of its own.",
)


def _match(op: Op, graph: Graph) -> Call | None:
    conv = convolutions.read(op)
    if not conv or conv.input_features != 1 or conv.batch_group_count != 1 or math.prod(conv.window) > MOST_TAPS:
        return None
    if op.type.kind not in ("float", "complex"):
        return None
    names = "window_strides", "padding", "lhs_dilation", "rhs_dilation"
    axes = lax.conv_dimension_numbers(*(each.type.shape for each in op.operands), conv.dimension_numbers)
    keywords = {name: getattr(conv, name) for name in names} | {"axes": tuple(axes)}
    return Call(sum_of_shifts, op.operands, op.results, keywords, _DROP_IN)


RULE = Rule("shifts", "the convolution written as a sum of shifted multiplies", _match)
