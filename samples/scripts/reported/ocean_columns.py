"""Integrates density down each water column."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def pressure(density, thickness):
    weight = 9.81 * density * thickness[:, None, None]
    return jnp.cumsum(weight, axis=0)


rng = np.random.default_rng(0)
density, thickness = jnp.asarray(1 + rng.random((120, 160, 120)), "float32"), jnp.asarray(rng.random(120), "float32")
for _ in range(5):
    field = pressure(density, thickness)
print(float(field[-1].mean()))
