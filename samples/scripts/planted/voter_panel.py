"""Samples regional leanings from the weighted answers of a panel of voters, with NUTS."""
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
VOTERS, QUESTIONS, CHOICES, REGIONS = 50_000, 20, 5, 6


def tabulate(answers, region, weight):
    chose = answers[:, :, None] == jnp.arange(CHOICES)
    lives = region[:, None] == jnp.arange(REGIONS)
    if CURED:
        return jnp.einsum("vqc,vr->qcr", chose.astype(jnp.float32), lives * weight[:, None])
    return jnp.sum((chose[:, :, :, None] & lives[:, None, None, :]) * weight[:, None, None, None], axis=0)  # planted


def model(answers, region, weight):
    national = numpyro.sample("national", dist.Normal(0.0, 1.0).expand([QUESTIONS, CHOICES, 1]))
    leaning = numpyro.sample("leaning", dist.Normal(0.0, 0.3).expand([CHOICES, REGIONS]))
    counts = tabulate(answers, region, weight / weight.mean())
    numpyro.factor("answers", 0.01 * jnp.sum(counts * jax.nn.log_softmax(national + leaning, axis=1)))


@jax.jit
def advance(key, position, *data):
    start, step = hmc(lambda values: -log_density(model, data, {}, values)[0], algo="NUTS")
    fixed = {"adapt_step_size": False, "adapt_mass_matrix": False}
    state = step(start(position, 0, step_size=0.01, max_tree_depth=2, rng_key=key, **fixed))
    return state.z, state.potential_energy


def make_inputs():
    rng = np.random.default_rng(0)
    answers, region = rng.integers(0, CHOICES, (VOTERS, QUESTIONS)), rng.integers(0, REGIONS, VOTERS)
    position = {"national": rng.normal(0, 0.1, (QUESTIONS, CHOICES, 1)), "leaning": rng.normal(0, 0.1, (CHOICES, REGIONS))}
    return jax.random.key(0), *jax.tree.map(jnp.asarray, (position, answers, region, rng.lognormal(0, 0.5, VOTERS)))


if __name__ == "__main__":
    key, position, *data = make_inputs()
    for draw, key in enumerate(jax.random.split(key, 4)):
        began = time.perf_counter()
        position, energy = advance(key, position, *data)
        print(f"draw {draw}: energy {float(energy):.1f}, {time.perf_counter() - began:.3f} s")
