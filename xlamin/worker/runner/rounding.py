"""Runs a program as if each op had rounded another way."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from xlamin.worker.runner.compare import is_inexact
from xlamin.worker.runner.watched import kernel

_ODD = np.array([0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35], np.uint32)  # for a multiplicative hash


@kernel
def _nudged(x: Any, dial: Any, salt: Any, size: Any) -> Any:
    """Run 0 moves nothing, 1 moves everything up, 2 down, and each later one in random directions."""
    run = dial[0]
    mixed = run.astype(np.uint32) * _ODD[0] + salt * _ODD[1]
    multiplier = (mixed ^ (mixed >> 15)) * _ODD[2] | 1
    bits = lax.bitcast_convert_type(x.real.astype(np.float32), np.uint32)  # so that a loop's trips differ
    bits += lax.iota(np.uint32, x.size).reshape(x.shape)
    is_up = jnp.where(run > 2, (bits * multiplier) >> 31 == 1, run == 1)
    wide = x.astype(np.float32) if x.dtype.itemsize < 4 else x
    step = (jnp.where(is_up, size, -size) * (run > 0)).astype(wide.dtype)
    return (wide * (1 + (step * (1 + 1j) if jnp.iscomplexobj(x) else step))).astype(x.dtype)


def nudge(dial: Any, position: int, note: Any, compute: Callable[..., Any], operands: dict[int, Any]) -> Any:
    """A Treatment. It moves the op's results, and those of its operands that the note names."""

    def moved(x: Any, salt: int) -> Any:
        if not is_inexact(x):
            return x
        return _nudged(x, dial, np.uint32(salt), np.float32(note["nudge"]))

    salt = 1000 * position
    given = (moved(x, salt + k) if id in note["terms"] else x for k, (id, x) in enumerate(operands.items(), 1))
    return jax.tree.map(lambda x: moved(x, salt), compute(*given))
