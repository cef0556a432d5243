"""Shortens loops while a function is traced, so that a gradient too is that of the shorter loop."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
from jax._src import source_info_util

from xlamin.capture.rebinding import rebound

source_info_util.register_exclusion(__file__)


def shorter_loops(trips: Mapping[int, int]) -> AbstractContextManager[None]:
    """Makes each scan or map of one of these lengths stop after so many trips."""
    whole_scan, whole_map = jax.lax.scan, jax.lax.map

    def scan(f: Any, init: Any, xs: Any = None, length: Any = None, *rest: Any, **options: Any) -> Any:
        full = _length(xs) if length is None else int(length)
        if (few := trips.get(full)) is None:
            return whole_scan(f, init, xs, length, *rest, **options)
        carry, rows = whole_scan(f, init, _first(xs, few), few, *rest, **options)
        return carry, _filled(rows, full)

    def map(f: Any, xs: Any, **options: Any) -> Any:
        if (few := trips.get(_length(xs))) is None:
            return whole_map(f, xs, **options)
        return _filled(whole_map(f, _first(xs, few), **options), _length(xs))

    return rebound({whole_scan: scan, whole_map: map} if trips else {}, within_jax=True)


def _length(rows: Any) -> int:
    return len(jax.tree.leaves(rows)[0])


def _first(rows: Any, count: int) -> Any:
    return jax.tree.map(lambda x: x[:count], rows)


def _filled(rows: Any, length: int) -> Any:
    """Returns the rows filled up to this length with copies of the first."""
    missing = jax.tree.map(lambda y: jnp.broadcast_to(y[:1], (length - len(y), *y.shape[1:])), rows)
    return jax.tree.map(lambda *parts: jnp.concatenate(parts), rows, missing)
