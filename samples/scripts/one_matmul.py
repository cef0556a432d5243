"""One large matrix product. Jit changes nothing about it."""
import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def project(a, b):
    return a @ b


rng = np.random.default_rng(0)
a, b = (jnp.asarray(rng.normal(size=(1200, 1200)), jnp.float32) for _ in range(2))
for _ in range(3):
    print(float(project(a, b)[0, 0]))
