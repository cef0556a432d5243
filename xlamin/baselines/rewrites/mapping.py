"""Writes `vmap` and `lax.map` for each other."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from xlamin import policy
from xlamin.baselines.helper_source import under_jit_without_mesh
from xlamin.baselines.rewrites.base import Region, Rewrite, Settings, plainly_if
from xlamin.capture.tracing import VMAP
from xlamin.program.graph import CONTROL_FLOW

_FEW_ROWS = "It assumes that other calls have rows like these, and draw the same random numbers without vmap."
_BATCHES = 16
_MOST_IN_A_BATCH = 4096
# What `vmap` makes of an update, a slice and a branch. A convolution with mapped kernels becomes a grouped one.
_DEARER_WHEN_MAPPED = ("scatter", "gather", "select", "convolution")


def vmap_in_turn(fun: Any, in_axes: Any = 0, out_axes: Any = 0, *rest: Any, batch_size: Any = None, **more: Any) -> Any:
    """Computes `jax.vmap` by taking the rows in turn, or so many at a time."""
    all_at_once = jax.vmap(fun, in_axes, out_axes, *rest, **more)

    def move_axis(tree: Any, source: int, destination: int) -> Any:
        return jax.tree.map(lambda x: jnp.moveaxis(x, source, destination), tree)

    def mapped(*args: Any, **kwargs: Any) -> Any:
        axes = list(in_axes) if isinstance(in_axes, (tuple, list)) else [in_axes] * len(args)
        has_plain_axes = isinstance(out_axes, int) and all(isinstance(axis, (int, type(None))) for axis in axes)
        if rest or more or kwargs or len(axes) != len(args) or not (has_plain_axes and under_jit_without_mesh()):
            return all_at_once(*args, **kwargs)

        def apply_to_row(row: Any) -> Any:
            return fun(*(row.get(position, whole) for position, whole in enumerate(args)))

        rows = {k: move_axis(args[k], axis, 0) for k, axis in enumerate(axes) if axis is not None}
        return move_axis(lax.map(apply_to_row, rows, batch_size=batch_size), 0, out_axes)

    return mapped


def map_in_batches(f: Any, xs: Any, *, batch_size: Any = None) -> Any:
    """Computes `lax.map` by taking many rows at once."""
    return lax.map(f, xs, batch_size=batch_size)


def _rows(region: Region) -> int:
    return region.site.shapes[0][0] if region.site.shapes and region.site.shapes[0] else 0


def _in_turn(region: Region) -> list[Settings]:
    is_changed = any(op.name in CONTROL_FLOW or op.kind in _DEARER_WHEN_MAPPED for op in region.ops)
    return plainly_if(_rows(region) and is_changed)


def _in_batches(region: Region) -> list[Settings]:
    """Returns a batch size to try if the temporaries are large. Beyond the cache, they cost time as well as memory."""
    is_large = region.scratch >= policy.LEAST_MEMORY_GAP and _rows(region) > 1
    return [{"batch_size": -(-_rows(region) // _BATCHES)}] if is_large else []


def _at_once(region: Region) -> list[Settings]:
    is_plain = any(scan.integer("length") <= _rows(region) for scan in region.scans) and _rows(region) > 1
    return [{"batch_size": min(_rows(region), _MOST_IN_A_BATCH)}] if is_plain else []


IN_TURN = Rewrite(
    "map",
    (VMAP,),
    vmap_in_turn,
    ("run",),
    "lax.map for vmap",
    "Under vmap, all rows take both branches and the most trips, a slice is a gather, and a convolution is grouped.",
    _in_turn,
    _FEW_ROWS,
)
IN_BATCHES = Rewrite(
    "map-in-batches",
    (VMAP,),
    vmap_in_turn,
    ("run", "memory"),
    "lax.map in batches for vmap",
    "Under vmap, the temporaries of all rows exist at once.",
    _in_batches,
    _FEW_ROWS,
)
AT_ONCE = Rewrite(
    "vmap",
    ("jax.lax.map",),
    map_in_batches,
    ("run",),
    "a batch_size for lax.map",
    "Without a batch_size, lax.map takes one row at a time.",
    _at_once,
    "It assumes that the function has no side effects, and may run both sides of each branch on every row.",
)
