"""Counts a detector's pulses in a few bands of height."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def spectrum(heights, edges):
    band = jnp.searchsorted(edges, heights)
    return jnp.bincount(band, length=len(edges) + 1)


heights = jnp.asarray(np.random.default_rng(0).gamma(2.0, size=1_000_000), "float32")
edges = jnp.geomspace(0.1, 10.0, 12)
for _ in range(5):
    counts = spectrum(heights, edges)
print(counts)
