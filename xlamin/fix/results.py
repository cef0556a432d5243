"""The arrays of a call, kept from one rehearsal for the next."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from xlamin.worker.runner.compare import differs, widened


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray) and leaf.dtype not in (object, jax.dtypes.float0)


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _arrays(tree: Any) -> list[np.ndarray]:
    leaves = filter(_is_array, jax.tree.leaves(tree))
    return widened([jax.random.key_data(leaf) if _is_key(leaf) else leaf for leaf in leaves])


def save(path: Path, tree: Any) -> None:
    np.savez(path, *_arrays(tree))


def _load(path: Path) -> list[np.ndarray]:
    with np.load(path) as stored:
        return [stored[name] for name in stored.files]


def _kinds(arrays: list[np.ndarray]) -> list[object]:
    return [(each.shape, each.dtype) for each in arrays]


def restored(path: Path, tree: Any) -> Any:
    """The tree with the stored values, each of the kind that it replaces, so that jit does not compile again."""
    stored, own = _load(path), _arrays(tree)
    if _kinds(stored) != _kinds(own):
        return tree
    pairs = zip(stored, own)

    def restore(leaf: Any) -> Any:
        if not _is_array(leaf):
            return leaf
        array, current = next(pairs)
        if array.tobytes() == current.tobytes():
            return leaf
        if isinstance(leaf, np.ndarray):
            return array.astype(leaf.dtype)
        new = (
            jax.random.wrap_key_data(array, impl=jax.random.key_impl(leaf))
            if _is_key(leaf)
            else array.astype(leaf.dtype)
        )
        return jax.device_put(new, leaf.sharding if leaf.committed else None)

    return jax.tree.map(restore, tree)


def differing(path: Path, tree: Any) -> float | None:
    """The largest share of an array's elements that differ by more than rounding. None if shapes or dtypes do."""
    expected, got = _load(path), _arrays(tree)
    if _kinds(expected) != _kinds(got):
        return None
    return max((float(differs(a, b).mean()) for a, b in zip(got, expected) if a.size), default=0.0)
