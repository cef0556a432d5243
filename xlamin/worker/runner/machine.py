"""Measures what this machine can do at most, and tunes its allocator."""

import ctypes
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def peak() -> tuple[float, float]:
    """Returns the flops a second of a large product, and the bytes a second of streaming through a large array."""

    def best_seconds(function: Callable[[Any], Any], array: Any) -> float:
        jitted, times = jax.jit(function, donate_argnums=0), []
        for _ in range(4):
            start = time.perf_counter()
            array = jitted(array).block_until_ready()
            times.append(time.perf_counter() - start)
        return min(times)

    side = 512 if jax.default_backend() == "cpu" else 8192  # an accelerator needs more to be kept busy
    square, long = (jax.numpy.zeros(shape, np.float32) for shape in ((side, side), 4 * max(side, 2048) ** 2))
    return 2 * side**3 / best_seconds(lambda x: x @ x, square), 2 * long.nbytes / best_seconds(lambda x: x + 1, long)


def keep_freed_memory() -> None:
    """Tells glibc's malloc to keep freed memory, and not hand it back to the system.

    It must come before XLA's threads start, and raises without glibc.
    """
    mallopt = ctypes.CDLL("libc.so.6").mallopt
    mallopt(_M_ARENA_MAX, 1)  # a thread's own arena holds no block of over 64 MB, and maps such a one regardless
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
