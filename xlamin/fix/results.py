"""The arrays of a call, kept from one rehearsal for the next."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from xlamin.worker.runner.compare import differs, widened


def _holds_values(leaf: Any) -> bool:
    """Refs, tokens and the tangents of integers do not."""
    if isinstance(leaf, jax.Array | np.ndarray | np.generic):
        return not isinstance(leaf, jax.Ref) and leaf.dtype != jax.dtypes.float0
    return isinstance(leaf, int | float | complex)


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _arrays(leaves: Sequence[Any]) -> list[np.ndarray]:
    return widened([jax.random.key_data(leaf) if _is_key(leaf) else leaf for leaf in filter(_holds_values, leaves)])


def save(path: Path, leaves: Sequence[Any]) -> None:
    np.savez(path, *_arrays(leaves))


def _paired(path: Path, leaves: Sequence[Any]) -> list[tuple[np.ndarray, np.ndarray]] | None:
    """Each stored array with the leaves' own. None if their shapes or dtypes differ."""
    with np.load(path) as file:
        stored, own = [file[name] for name in file.files], _arrays(leaves)
    is_alike = [(each.shape, each.dtype) for each in stored] == [(each.shape, each.dtype) for each in own]
    return list(zip(stored, own)) if is_alike else None


def restored(path: Path, leaves: Sequence[Any]) -> Sequence[Any]:
    """The stored values, where they fit, each of the kind that it replaces, so that jit does not compile again."""
    if (pairs := _paired(path, leaves)) is None:
        return leaves
    rest = iter(pairs)
    return [_like(leaf, *next(rest)) if _holds_values(leaf) else leaf for leaf in leaves]


def _like(leaf: Any, stored: np.ndarray, own: np.ndarray) -> Any:
    if np.array_equal(stored, own):
        return leaf
    if not isinstance(leaf, jax.Array):
        return stored.astype(leaf.dtype) if hasattr(leaf, "dtype") else stored.item()
    if _is_key(leaf):
        new = jax.random.wrap_key_data(stored, impl=jax.random.key_impl(leaf))
    else:
        new = stored.astype(leaf.dtype)
    return jax.device_put(new, leaf.sharding if leaf.committed else None)


def differing(path: Path, leaves: Sequence[Any]) -> float | None:
    """The largest share of an array's elements that differ by more than rounding. None if shapes or dtypes do."""
    if (pairs := _paired(path, leaves)) is None:
        return None
    return max((float(differs(own, stored).mean()) for stored, own in pairs if own.size), default=0.0)
