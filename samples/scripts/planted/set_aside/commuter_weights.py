"""Weights a travel survey so that its counts of trips by day, mode and zone match the counters on the roads."""
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import optimistix as optx

CURED = "--cured" in sys.argv
PEOPLE, DAYS, MODES, ZONES, TRAITS = 30_000, 14, 6, 10, 4


def trips(modes, zones, weight):
    used = modes[:, :, None] == jnp.arange(MODES)
    lives = zones[:, None] == jnp.arange(ZONES)
    if CURED:
        return jnp.einsum("pdm,pz->dmz", used.astype(jnp.float32), lives * weight[:, None])
    return jnp.sum((used[:, :, :, None] & lives[:, None, None, :]) * weight[:, None, None, None], axis=0)  # planted


def misfit(tilt, args):
    traits, modes, zones, counted = args
    weight = jnp.exp(traits @ tilt)
    return jnp.mean((trips(modes, zones, weight) / counted - 1) ** 2) + 0.1 * jnp.sum(tilt**2)


@jax.jit
def calibrate(tilt, *data):
    for solver in optx.NonlinearCG(1e-5, 1e-5), optx.LBFGS(1e-5, 1e-5, history_length=3), optx.BFGS(1e-5, 1e-5), optx.DFP(1e-5, 1e-5):
        solution = optx.minimise(misfit, solver, tilt, data, max_steps=2, throw=False)
        tilt = solution.value
    return tilt, solution.state.f_info.f


def make_inputs():
    rng = np.random.default_rng(0)
    traits = rng.normal(0.3, 0.5, (PEOPLE, TRAITS))
    modes, zones = rng.integers(0, MODES, (PEOPLE, DAYS)), rng.integers(0, ZONES, PEOPLE)
    counted = rng.uniform(1.1, 1.4, (DAYS, MODES, ZONES)) * PEOPLE / (MODES * ZONES)
    return tuple(map(jnp.asarray, (np.zeros(TRAITS), traits, modes, zones, counted)))


if __name__ == "__main__":
    tilt, *data = make_inputs()
    for attempt in range(2):
        began = time.perf_counter()
        tilt, cost = calibrate(tilt, *data)
        print(f"round {attempt}: misfit {float(cost):.5f}, {time.perf_counter() - began:.3f} s")
