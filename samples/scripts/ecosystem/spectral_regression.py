"""Fits a Gaussian process and summarises its spectrum, compiled ahead of time."""
import jax
import jax.numpy as jnp
import numpy as np

POINTS, BINS = 96, 8


def summarise(x, y, scale):
    kernel = jnp.exp(-0.5 * (x[:, None] - x) ** 2 / scale**2) + 0.5 * jnp.eye(POINTS)
    log_determinant = 2 * jnp.log(jnp.diag(jnp.linalg.cholesky(kernel))).sum()
    weights = jnp.linalg.solve(kernel, y)
    energies = jnp.linalg.eigh(kernel)[0]
    spectrum = jnp.fft.fft(weights * jnp.exp(2j * x))
    power = jnp.zeros(BINS).at[jnp.arange(POINTS) % BINS].add(jnp.abs(spectrum) ** 2)
    jax.debug.print("log determinant {}", log_determinant)
    return y @ weights + log_determinant, jnp.sort(power), energies[-3:]


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x = jnp.asarray(rng.uniform(0, 10, POINTS), jnp.float32)
    y, scale = jnp.sin(x), jnp.float32(0.7)
    print(jax.jit(summarise).lower(x, y, scale).compile()(x, y, scale))
