"""Writes the gradient of max or min pooling as comparisons of shifted slices."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xlamin.baselines.respellings.base import MOST_TAPS, Call, Graph, Rule
from xlamin.lift.rules.reductions import lone_op
from xlamin.program.graph import Literal, Op


def pool_gradient(x: Array, source: Array, *, keeps: str, window: Any, strides: Any) -> Array:
    """`select_and_scatter_add`: each element of `source` goes to the place that wins in its window of `x`."""
    taps, span = list(np.ndindex(*window)), np.subtract(source.shape, 1) * strides + 1
    best, winner = lax.slice(x, taps[0], span, strides), jnp.zeros(source.shape, "int32")
    for k, tap in enumerate(taps[1:], 1):
        rival = lax.slice(x, tap, span + tap, strides)
        stays = getattr(jax.lax, keeps)(best, rival)
        best, winner = jnp.where(stays, best, rival), jnp.where(stays, winner, k)
    total = jnp.zeros_like(x)
    for k, tap in enumerate(taps):
        pads = list(zip(tap, x.shape - span - tap, np.subtract(strides, 1)))
        total += lax.pad(jnp.where(winner == k, source, 0), x.dtype.type(0), pads)
    return total


def _match(op: Op, graph: Graph) -> Call | None:
    if op.kind != "select_and_scatter" or any(op.ints("padding")) or op.type.kind != "float":
        return None
    (select, scatter), (x, source, start), window = op.regions, op.operands, op.ints("window_dimensions")
    if (lone_op(select), lone_op(scatter)) != ("compare", "add") or not isinstance(start, Literal) or start.number:
        return None
    keeps = select.ops[0].enum("comparison_direction").lower()
    if select.ops[0].enum("compare_type") == "TOTALORDER" or math.prod(window) > MOST_TAPS or 0 in source.type.shape:
        return None
    keywords = {"keeps": keeps, "window": window, "strides": op.ints("window_strides") or (1,) * len(window)}
    return Call(pool_gradient, (x, source), op.results, keywords)


RULE = Rule("pool-gradient", "select_and_scatter written as comparisons of shifted slices", _match)
