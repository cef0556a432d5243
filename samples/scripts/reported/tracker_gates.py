"""Measures how far each sighting is from its track, by the track's covariance."""

import jax
import jax.numpy as jnp
import numpy as np


def distance(covariance, residual):
    factor = jnp.linalg.cholesky(covariance)
    white = jax.scipy.linalg.solve_triangular(factor, residual, lower=True)
    return white @ white


@jax.jit
def distances(covariances, residuals):
    return jax.vmap(distance)(covariances, residuals)


rng = np.random.default_rng(0)
roots, residuals = rng.normal(size=(50_000, 3, 3)), jnp.asarray(rng.normal(size=(50_000, 3)), "float32")
covariances = jnp.asarray(roots @ roots.swapaxes(1, 2) + np.eye(3), "float32")
for _ in range(5):
    squared = distances(covariances, residuals)
print(float(squared.mean()))
