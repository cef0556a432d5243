"""Runs a module once for the tracer, which cannot run anything itself. Arrays travel as text."""

import base64
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xlamin import compat

Packed = tuple[str, list[int], str]  # an array's dtype, shape and bytes


def packed(array: Any) -> Packed:
    values = np.asarray(array)
    return values.dtype.name, list(values.shape), base64.b64encode(values.tobytes()).decode()


def unpacked(array: Packed) -> np.ndarray:
    dtype, shape, content = array
    return np.frombuffer(base64.b64decode(content), jnp.dtype(dtype)).reshape(shape)


def results(module: str, arrays: list[Packed]) -> list[Packed]:
    with jax.enable_x64(True):
        inputs = [jax.device_put(unpacked(each)) for each in arrays]
        return [*map(packed, compat.compile_stablehlo(module)(*inputs))]
