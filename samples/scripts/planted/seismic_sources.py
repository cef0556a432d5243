"""Recovers the sources under a line of geophones, by conjugate gradients and L-BFGS, with less damping each time."""
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import optimistix as optx
from jax import lax

CURED = "--cured" in sys.argv
PHONES, SAMPLES = 48, 512


def propagate(sources, response):
    if CURED:
        padded = jnp.pad(sources, ((0, 0), (1, 1)))
        return sum(response[:, :, tap] @ padded[:, tap : tap + SAMPLES] for tap in range(3))
    return lax.conv(sources[None], response, (1,), "SAME")[0]  # planted


def misfit(sources, args):
    response, traces, damping = args
    error = jnp.tanh(propagate(sources, response)) - traces
    return jnp.sum(error**2) + damping * jnp.sum(jnp.sqrt(sources**2 + 1.0))


@jax.jit
def invert(response, traces, damping):
    sources = jnp.zeros_like(traces)
    solvers = optx.NonlinearCG(1e-6, 1e-6), optx.LBFGS(1e-6, 1e-6, history_length=2), optx.LBFGS(1e-6, 1e-6, history_length=4)
    for solver, extra in zip(solvers, (4.0, 2.0, 1.0)):
        solution = optx.minimise(misfit, solver, sources, (response, traces, extra * damping), max_steps=6, throw=False)
        sources = solution.value
    return sources, solution.state.f_info.f


def make_inputs():
    rng = np.random.default_rng(0)
    response = jnp.asarray(rng.normal(0, 0.05, (PHONES, PHONES, 3)), jnp.float32)
    return response, jnp.asarray(rng.normal(0, 0.3, (PHONES, SAMPLES)), jnp.float32), jnp.float32(0.5)


if __name__ == "__main__":
    response, traces, damping = make_inputs()
    for shot in range(5):
        began = time.perf_counter()
        sources, cost = invert(response, traces, damping * (1 + shot))
        print(f"shot {shot}: cost {float(cost):.1f}, {time.perf_counter() - began:.3f} s")
