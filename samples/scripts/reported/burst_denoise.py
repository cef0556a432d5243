"""Merges a burst of five photographs by the median of each pixel."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def merge(burst, gain):
    return gain * jnp.median(burst, axis=0)


burst = jnp.asarray(np.random.default_rng(0).random((5, 400, 400)), "float32")
for _ in range(5):
    photo = merge(burst, 1.5)
print(float(photo.mean()))
