"""Runs a program as if each op had rounded another way."""

import zlib
from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xlamin.worker.runner.compare import is_inexact

_ODD = np.array([0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35], np.uint32)  # for a multiplicative hash
_PERIOD = 1_000_003  # a prime, so that no two rows of an array move alike


def _traced_directions(x: Any, run: Any, salt: int) -> Any:
    mixed = run.astype(np.uint32) * _ODD[0] + jnp.uint32(salt % 2**32) * _ODD[1]
    multiplier = (mixed ^ (mixed >> 15)) * _ODD[2] | 1
    bits = x.real.astype(np.float32).view(np.uint32)  # so that a loop's trips differ
    bits = bits + jnp.arange(x.size, dtype=np.uint32).reshape(x.shape)
    is_up = jnp.where(run > 2, (bits * multiplier) >> 31 == 1, run == 1)
    return jnp.where(is_up, np.float32(1), np.float32(-1)) * (run > 0)


@cache
def _random_directions() -> np.ndarray:
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), 2 * _PERIOD)


def _directions(x: Any, run: Any, salt: int) -> Any:
    """Returns 0 in run 0, 1 in run 1, -1 in run 2, and in each later run 1 or -1 at random for each element."""
    if isinstance(x, jax.core.Tracer) or isinstance(run, jax.core.Tracer):
        return _traced_directions(jnp.asarray(x), run, salt)
    if run <= 2 or not x.size:
        return np.float32((0, 1, -1)[min(run, 2)])
    start = zlib.crc32(x.flat[:1].tobytes() + f"{run} {salt}".encode()) % _PERIOD  # a loop's trips differ by value
    table = _random_directions()[start:]
    return (table[: x.size] if x.size <= _PERIOD else np.resize(table[:_PERIOD], x.size)).reshape(x.shape)


def _signs(shape: tuple[int, ...], axis: int, run: Any, salt: int) -> Any:
    """Returns 1 or -1 for each vector. The k-th left and right singular vectors get the same, as they must."""
    each_vector = np.zeros(max(shape[-2:]), np.float32)
    is_flipped = (each_vector + _directions(each_vector, run, salt))[: shape[axis]] < 0
    return (1 - 2 * is_flipped.astype(np.int8)).reshape(-1, *[1] * (-1 - axis))


def nudge(dial: Any, position: int, note: Any, compute: Callable[..., Any], operands: dict[int, Any]) -> Any:
    """Serves as a Treatment that moves the op's results, and those of its operands that the note names.

    It also flips the signs of eigenvectors and singular vectors, since either sign is right.
    """
    run, salt = dial[0], 1000 * position

    def moved(x: Any, salt: int, vector_axis: int | None = None) -> Any:
        if not is_inexact(x):
            return x
        own = x if isinstance(x, jax.core.Tracer) else np.asarray(x)  # NumPy needs no compiling
        wide = own.astype(np.float32) if own.dtype.itemsize < 4 else own
        step = (_directions(own, run, salt) * np.float32(note["nudge"])).astype(wide.dtype)
        wide = wide * (1 + (step * (1 + 1j) if wide.dtype.kind == "c" else step))
        if vector_axis is not None:
            wide = wide * _signs(own.shape, vector_axis, run, salt)
        result = wide.astype(own.dtype)
        return np.asarray(result) if isinstance(x, np.ndarray) and not is_traced else jax.device_put(result)

    is_traced, vector_axes = isinstance(run, jax.core.Tracer), dict(note["vector_axes"])
    given = (moved(x, salt + k) if id in note["terms"] else x for k, (id, x) in enumerate(operands.items(), 1))
    results, structure = jax.tree.flatten(compute(*given))
    return structure.unflatten(moved(x, salt, vector_axes.get(k)) for k, x in enumerate(results))
