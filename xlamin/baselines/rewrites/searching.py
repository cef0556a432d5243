"""Finds places in a short sorted table by comparing with each of its entries. A binary search gathers in each step."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from xlamin.baselines.rewrites.base import Region, Rewrite, Settings, plainly_if

_LONGEST_TABLE = 128  # as in the helpers: each entry is a few ops to compile


def search_by_counting(a: Any, v: Any, side: str = "left", *rest: Any, **options: Any) -> Any:
    """`jnp.searchsorted`, which under jit counts the entries of a short sorted table that come before each value."""
    usual = lambda: jnp.searchsorted(a, v, side, *rest, **options)
    is_short = isinstance(a, jax.Array | np.ndarray) and a.ndim == 1 and 1 < len(a) <= 128
    if rest or options or not (is_short and isinstance(v, jax.core.Tracer)):
        return usual()
    table = jnp.asarray(a)
    counted = lambda: sum(jnp.searchsorted(entry, v, side, method="compare_all") for entry in table[:, None])
    return lax.cond(jnp.all(table[:-1] <= table[1:]), counted, usual)


def digitize_by_counting(x: Any, bins: Any, right: bool = False, **options: Any) -> Any:
    """`jnp.digitize`, which under jit counts the edges of a few rising bins that come before each value."""
    usual = lambda: jnp.digitize(x, bins, right, **options)
    is_short = isinstance(bins, jax.Array | np.ndarray) and bins.ndim == 1 and 1 < len(bins) <= 128
    if options or not (is_short and isinstance(x, jax.core.Tracer)):
        return usual()
    side, edges = "left" if right else "right", jnp.asarray(bins)
    counted = lambda: sum(jnp.searchsorted(edge, x, side, method="compare_all") for edge in edges[:, None])
    return lax.cond(jnp.all(edges[:-1] <= edges[1:]), counted, usual)


def _if_short(region: Region) -> list[Settings]:
    return plainly_if(any(len(shape) == 1 and shape[0] <= _LONGEST_TABLE for shape in region.site.shapes))


_PHRASE = "a comparison with each entry of the short table"
_CAUSE = "searchsorted and digitize make a binary search, which reads all the values again in each step."
SEARCH = Rewrite("counting", ("jax.numpy.searchsorted",), search_by_counting, ("run",), _PHRASE, _CAUSE, _if_short)
DIGITIZE = Rewrite("binning", ("jax.numpy.digitize",), digitize_by_counting, ("run",), _PHRASE, _CAUSE, _if_short)
