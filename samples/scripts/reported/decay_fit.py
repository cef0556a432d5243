"""Fits two decays to a curve by Gauss-Newton steps."""

import jax
import jax.numpy as jnp
import numpy as np


def residuals(theta, times, counts):
    return theta[0] * jnp.exp(-theta[1] * times) + theta[2] * jnp.exp(-theta[3] * times) - counts


@jax.jit
def improve(theta, times, counts):
    slopes = jax.jacobian(residuals)(theta, times, counts)
    return theta - jnp.linalg.solve(slopes.T @ slopes + jnp.eye(4), slopes.T @ residuals(theta, times, counts))


times = jnp.linspace(0, 5, 3000)
counts = 2 * jnp.exp(-0.3 * times) + jnp.exp(-2 * times) + 0.01 * np.random.default_rng(0).normal(size=3000)
theta = jnp.array([1.5, 0.2, 1.5, 1.5])
for _ in range(5):
    theta = improve(theta, times, counts)
print(theta)
