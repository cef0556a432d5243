"""Writes `associative_scan` as `scan`."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from xlamin.baselines.helper_source import under_jit_without_mesh
from xlamin.baselines.rewrites.base import Rewrite, plainly_if


def scan_in_turn(fn: Any, elems: Any, reverse: bool = False, axis: int = 0) -> Any:
    """Computes `lax.associative_scan` by taking one element after the other."""
    leaves, structure = jax.tree.flatten(elems)
    # In half precision, a running sum soon grows too large for further terms to count.
    is_wide = all(isinstance(x, jax.Array) and x.dtype.itemsize >= 4 and not x.weak_type for x in leaves)
    if not (under_jit_without_mesh() and is_wide) or axis < 0 or leaves[0].shape[axis] < 2:
        return lax.associative_scan(fn, elems, reverse, axis)

    # `fn` expects the scanned axis in its place, so each row keeps it with a length of one.
    rows = [jnp.moveaxis(jnp.expand_dims(x, axis), axis + 1, 0) for x in leaves]
    first = [x[-1 if reverse else 0] for x in rows]

    def step(total: Any, row: Any) -> Any:
        combined = jax.tree.leaves(fn(structure.unflatten(total), structure.unflatten(row)))
        return combined, combined

    _, later = lax.scan(step, first, [x[:-1] if reverse else x[1:] for x in rows], reverse=reverse)
    totals = [jnp.concat([rest, own[None]] if reverse else [own[None], rest]) for own, rest in zip(first, later)]
    return structure.unflatten(jnp.moveaxis(x.squeeze(axis + 1), 0, axis) for x in totals)


IN_TURN = Rewrite(
    "scan",
    ("jax.lax.associative_scan",),
    scan_in_turn,
    ("run", "memory"),
    "lax.scan for associative_scan",
    "A parallel scan does twice the work, and copies its arrays at each level. That pays only on very many cores.",
    plainly_if,
    "It assumes that rounding errors may add up along the whole axis, where before they grew with its logarithm.",
)
