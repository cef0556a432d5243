"""Expands a window into its taps, each a shifted slice of the array, as convolutions and pooling are defined."""

import math
from dataclasses import asdict
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xlamin.baselines.respellings import convolutions, windows
from xlamin.baselines.respellings.base import Call, Graph, Rule
from xlamin.program.graph import Op

_MOST_TAPS = 4096  # one sum of more terms would lose accuracy
_FEW = 4  # features or groups, as `conv_by_taps` has it: one of the two is written out for each tap


def window_by_taps(x: Array, start: Any, *, combine: str, window: Any, strides: Any, padding: Any) -> Array:
    """`lax.reduce_window` as a reduction of shifted slices."""
    x, taps = lax.pad(x, np.asarray(start, x.dtype), [(*each, 0) for each in padding]), int(np.prod(window))
    span = np.subtract(x.shape, window) + 1
    tap = lambda k: lax.slice(lax.dynamic_slice(x, jnp.unravel_index(k, window), span), 0 * span, span, strides)
    with_tap = lambda k, total: getattr(jax.lax, combine)(total, tap(k))
    return lax.fori_loop(0, taps, with_tap, jnp.full_like(tap(0), start), unroll=taps <= 32 or 8)


def conv_by_taps(lhs: Array, rhs: Array, *, strides: Any, pads: Any, gaps: Any, layouts: Any, batches: int) -> Array:
    """A convolution as a sum of products, one for each tap. `pads` are as for `lax.pad`, and `batches` are groups."""
    (n, c, *axes), (o, i, *window), out = lax.conv_dimension_numbers(lhs.shape, rhs.shape, layouts)
    x = lax.pad(lhs.transpose(n, *axes, c), lhs.dtype.type(0), [(0, 0, 0), *pads, (0, 0, 0)])
    x, taps, inputs = jnp.concatenate(jnp.split(x, batches), -1), np.take(rhs.shape, window), rhs.shape[i]
    w = rhs.transpose(*window, i, o).reshape(taps.prod(), inputs, groups := x.shape[-1] // inputs, -1)
    span, corners = x.shape - np.array([0, *(taps - 1) * gaps, 0]), np.pad([*np.ndindex(*taps)], [(0, 0), (1, 1)])

    def tap(k: Any) -> Any:
        part = lax.dynamic_slice(x, jnp.asarray(corners * [1, *gaps, 1])[k], span, allow_negative_indices=False)
        part = (part := lax.slice(part, 0 * span, span, (1, *strides, 1))).reshape(*part.shape[:-1], groups, inputs)
        if inputs <= 4:
            return sum(part[..., each, None] * w[k, each] for each in range(inputs))
        return jnp.stack([jnp.dot(part[..., g, :], w[k, :, g], precision="highest") for g in range(groups)], -2)

    total = lax.fori_loop(1, len(w), lambda k, total: total + tap(k), tap(0), unroll=len(w) <= 32 or 8)
    return jnp.moveaxis(lax.collapse(total, -2), -1, 1).transpose(np.argsort(out))


def _match(op: Op, graph: Graph) -> Call | None:
    if found := windows.read(op):
        is_cumulative = any(1 < length <= size for size, length in zip(found.window, op.operands[0].type.shape))
        is_worth_it = 1 < math.prod(found.window) <= _MOST_TAPS and not is_cumulative
        return Call(window_by_taps, op.operands, op.results, asdict(found)) if is_worth_it else None
    conv = convolutions.read(op)
    if not conv or math.prod(conv.window) > _MOST_TAPS or (op.type.kind == "float" and op.type.numpy.itemsize < 4):
        return None
    if conv.input_features > _FEW and conv.feature_group_count * conv.batch_group_count > _FEW:
        return None
    keywords = {
        "strides": conv.window_strides,
        "pads": tuple((*edges, step - 1) for edges, step in zip(conv.padding, conv.lhs_dilation)),
        "gaps": conv.rhs_dilation,
        "layouts": conv.dimension_numbers,
        "batches": conv.batch_group_count,
    }
    return Call(conv_by_taps, op.operands, op.results, keywords)


RULE = Rule("taps", "the window written out as shifted slices", _match)
