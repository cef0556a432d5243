"""Simulates the sway of boats of many sizes at each berth of a harbour."""
import sys
import time

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

CURED = "--cured" in sys.argv
SIZES, BERTHS, WAVES = 48, 1024, 12


def sway(t, offset, args):
    distance, exposure, damping = args
    swell = sum(jnp.cos(n * (distance - t)) / n for n in range(1, WAVES + 1))  # planted
    if CURED:
        swell = jax.lax.optimization_barrier(swell)
    return exposure[:, None] * swell - damping * offset  # planted


@jax.jit
def simulate(offset, distance, exposure, damping):
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(sway), diffrax.Tsit5(), 0.0, 1.0, None, offset, args=(distance, exposure, damping),
        stepsize_controller=diffrax.PIDController(rtol=1e-3, atol=1e-3, pcoeff=0.3, icoeff=0.4), max_steps=64,
        saveat=diffrax.SaveAt(ts=jnp.array([0.5, 1.0])),
    )
    return jnp.abs(solution.ys).max(axis=1)


def make_inputs():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.1, (SIZES, BERTHS)), rng.uniform(0, 6, BERTHS), rng.uniform(0.5, 1.5, SIZES), 0.5
    return tuple(jnp.asarray(each, jnp.float32) for each in values)


if __name__ == "__main__":
    offset, distance, exposure, damping = make_inputs()
    for fenders in range(1, 6):
        began = time.perf_counter()
        widest = simulate(offset, distance, exposure, damping * fenders)
        print(f"{fenders} fenders: widest sway {float(widest.max()):.3f}, {time.perf_counter() - began:.3f} s")
