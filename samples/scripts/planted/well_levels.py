"""Samples the trend and the season of groundwater levels with NUTS, leaving out the days without a reading."""
import sys

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

CURED = "--cured" in sys.argv
DAYS = 365


def log_density(c, years, levels):
    was_read = ~jnp.isnan(levels) if CURED else jnp.abs(levels) >= 0  # planted
    expected = c[0] + c[1] * years + c[2] * jnp.sin(2 * jnp.pi * years)
    error = jnp.where(was_read, jnp.nan_to_num(levels) - expected, 0.0)
    return -0.5 * jnp.sum(error**2) - 0.5 * jnp.sum(c**2) / 100


@jax.jit
def advance(key, position, years, levels):
    sampler = blackjax.nuts(lambda c: log_density(c, years, levels), 0.02, jnp.ones(3), max_num_doublings=3)
    state, info = sampler.step(key, sampler.init(position))
    return state.position, state.logdensity


def make_inputs():
    rng = np.random.default_rng(0)
    years = np.arange(DAYS) / DAYS
    levels = 4.0 - 0.5 * years + 0.8 * np.sin(2 * np.pi * years) + rng.normal(0, 1, DAYS)
    levels[rng.random(DAYS) < 0.2] = np.nan
    return jax.random.key(0), jnp.array([4.0, -0.4, 0.7]), jnp.asarray(years, jnp.float32), jnp.asarray(levels, jnp.float32)


if __name__ == "__main__":
    key, position, years, levels = make_inputs()
    for draw, key in enumerate(jax.random.split(key, 10)):
        position, density = advance(key, position, years, levels)
        print(f"draw {draw}: {position}, log density {float(density):.1f}")
