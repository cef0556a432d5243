"""Finds places in a short sorted table by comparing with each of its entries. A binary search gathers in each step."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from xlamin.baselines.helper_source import under_jit_without_mesh
from xlamin.baselines.rewrites.base import Region, Rewrite, Settings, plainly_if

_LONGEST_TABLE = 128  # as `is_short_table` has it


def is_short_table(table: Any) -> bool:
    """Returns whether comparing with each entry pays. Each is a few more ops to compile."""
    is_short = isinstance(table, (jax.Array, np.ndarray)) and table.ndim == 1 and 1 < len(table) <= 128
    return is_short and under_jit_without_mesh()


def count_entries_before(table: Any, values: Any, side: str, search: Any) -> Any:
    """Counts the table's entries that come before each value. A table that is out of order is left to `search`."""
    table = jnp.asarray(table)

    def count() -> Any:
        return sum(jnp.searchsorted(entry, values, side, method="compare_all") for entry in table[:, None])

    return lax.cond(jnp.all(table[:-1] <= table[1:]), count, search)


def search_by_counting(a: Any, v: Any, side: str = "left", *rest: Any, **options: Any) -> Any:
    """Computes `jnp.searchsorted`, by comparing with each entry where the table is short."""
    search = functools.partial(jnp.searchsorted, a, v, side, *rest, **options)
    return count_entries_before(a, v, side, search) if is_short_table(a) and not (rest or options) else search()


def digitize_by_counting(x: Any, bins: Any, right: bool = False, **options: Any) -> Any:
    """Computes `jnp.digitize`, by comparing with each edge where the bins are few."""
    search = functools.partial(jnp.digitize, x, bins, right, **options)
    side = "left" if right else "right"
    return count_entries_before(bins, x, side, search) if is_short_table(bins) and not options else search()


def _if_short(region: Region) -> list[Settings]:
    return plainly_if(any(len(shape) == 1 and shape[0] <= _LONGEST_TABLE for shape in region.site.shapes))


_PHRASE = "a comparison with each entry of the short table"
_CAUSE = "searchsorted and digitize make a binary search, which reads all the values again in each step."
SEARCH = Rewrite("counting", ("jax.numpy.searchsorted",), search_by_counting, ("run",), _PHRASE, _CAUSE, _if_short)
DIGITIZE = Rewrite("binning", ("jax.numpy.digitize",), digitize_by_counting, ("run",), _PHRASE, _CAUSE, _if_short)
