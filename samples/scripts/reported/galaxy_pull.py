"""Sums the pull of every star on every other."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def pull(positions, masses):
    apart = positions[None] - positions[:, None]
    squared = jnp.sum(apart**2, axis=-1) + 1e-2
    return jnp.sum(apart * (masses * jax.lax.rsqrt(squared) ** 3)[..., None], axis=1)


rng = np.random.default_rng(0)
positions, masses = jnp.asarray(rng.normal(size=(2000, 3)), "float32"), jnp.asarray(rng.random(2000), "float32")
for _ in range(5):
    forces = pull(positions, masses)
print(float(jnp.abs(forces).mean()))
