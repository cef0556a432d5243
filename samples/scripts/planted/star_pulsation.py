"""Samples the frequency and phase of a pulsating star from its light curves in many colour bands, with NUTS."""
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer.hmc import hmc
from numpyro.infer.util import log_density

CURED = "--cured" in sys.argv
BANDS, EPOCHS, HARMONICS = 64, 4096, 6


def model(days, response, flux):
    frequency = numpyro.sample("frequency", dist.Normal(3.0, 1.0))
    phase = numpyro.sample("phase", dist.Normal(0.0, 1.0))
    angle = frequency * days + phase
    curve = sum(jnp.cos(n * angle) / n**2 for n in range(1, HARMONICS + 1))  # planted
    if CURED:
        curve = jax.lax.optimization_barrier(curve)
    numpyro.factor("flux", -200 * jnp.mean(jnp.abs(response[:, None] * curve - flux)))  # planted


@jax.jit
def advance(key, position, *data):
    start, step = hmc(lambda values: -log_density(model, data, {}, values)[0], algo="NUTS")
    fixed = {"adapt_step_size": False, "adapt_mass_matrix": False}
    state = step(start(position, 0, step_size=0.005, max_tree_depth=4, rng_key=key, **fixed))
    return state.z, state.accept_prob


def make_inputs():
    rng = np.random.default_rng(0)
    days, response = np.sort(rng.uniform(-2, 2, EPOCHS)), rng.uniform(0.6, 1.4, BANDS)
    flux = response[:, None] * np.cos(3.1 * days + 0.2) + rng.normal(0, 0.3, (BANDS, EPOCHS))
    position = {"frequency": jnp.float32(3.0), "phase": jnp.float32(0.1)}
    return jax.random.key(0), position, *(jnp.asarray(each, jnp.float32) for each in (days, response, flux))


if __name__ == "__main__":
    key, position, *data = make_inputs()
    for draw, key in enumerate(jax.random.split(key, 10)):
        began = time.perf_counter()
        position, accepted = advance(key, position, *data)
        print(f"draw {draw}: frequency {float(position['frequency']):.3f}, {time.perf_counter() - began:.3f} s")
