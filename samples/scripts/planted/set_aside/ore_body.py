"""Fits the richness of minerals in a coarse survey to assays on a finer grid, by variational inference."""
import itertools
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import lax
from numpyro.infer import SVI, Trace_ELBO
from numpyro.infer.autoguide import AutoNormal

CURED = "--cured" in sys.argv
COARSE, MINERALS = 16, 8
FINE = 2 * COARSE


def refine(field, kernel):
    if CURED:
        spread = lax.pad(field @ kernel.reshape(27, MINERALS).T, 0.0, [(2, 1, 1)] * 3 + [(0, 0, 0)])
        corners = enumerate(itertools.product(range(3), repeat=3))
        return sum(spread[i : i + FINE, j : j + FINE, k : k + FINE, tap] for tap, (i, j, k) in corners)
    layout = ("NDHWC", "DHWIO", "NDHWC")
    return lax.conv_general_dilated(field[None], kernel, (1, 1, 1), [(2, 1)] * 3, (2, 2, 2), None, layout)[0, ..., 0]  # planted


def model(survey, kernel, assays):
    richness = numpyro.sample("richness", dist.Normal(1.0, 0.5).expand([MINERALS]).to_event(1))
    background = numpyro.sample("background", dist.Normal(0.0, 1.0))
    gain = numpyro.sample("gain", dist.LogNormal(0.0, 0.3))
    noise = numpyro.sample("noise", dist.HalfNormal(1.0))
    grade = background + gain * refine(survey * richness, kernel)
    numpyro.sample("assays", dist.Normal(grade, 0.5 + noise).to_event(3), obs=assays)


svi = SVI(model, AutoNormal(model), numpyro.optim.Adam(1e-2), Trace_ELBO())


@jax.jit
def fit_step(state, survey, kernel, assays):
    return svi.update(state, survey, kernel, assays)


def make_inputs():
    rng = np.random.default_rng(0)
    shapes = (COARSE, COARSE, COARSE, MINERALS), (3, 3, 3, MINERALS, 1), (FINE, FINE, FINE)
    data = [jnp.asarray(rng.normal(0, 0.4, shape), jnp.float32) for shape in shapes]
    return svi.init(jax.random.key(0), *data), *data


if __name__ == "__main__":
    state, *data = make_inputs()
    for step in range(12):
        began = time.perf_counter()
        state, loss = fit_step(state, *data)
        print(f"step {step}: loss {float(loss):.1f}, {time.perf_counter() - began:.3f} s")
