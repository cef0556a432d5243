"""Compares a sky model, blurred by a wide point spread function, with an exposure."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def misfit(sky, spread, exposure):
    blurred = jax.scipy.signal.convolve(sky, spread, mode="same")
    return jnp.mean((blurred - exposure) ** 2)


rng = np.random.default_rng(0)
sky, exposure = jnp.asarray(rng.random((2, 200, 200)), "float32")
spread = jnp.asarray(rng.random((41, 41)) / 840, "float32")
for _ in range(5):
    loss = misfit(sky, spread, exposure)
print(float(loss))
