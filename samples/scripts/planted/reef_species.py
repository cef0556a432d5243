"""Forecasts how coral species spread over a reef, and how their total cover depends on the water's warmth."""
import sys
import time

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

CURED = "--cured" in sys.argv
SPECIES, SIDE = 32, 24


def disperse(cover, drift):
    if CURED:
        padded = jnp.pad(cover, ((1, 1), (1, 1), (0, 0)))
        return sum(padded[i : i + SIDE, j : j + SIDE] * drift[i, j, 0] for i in range(3) for j in range(3))
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(cover[None], drift, (1, 1), "SAME", dimension_numbers=layout, feature_group_count=SPECIES)[0]  # planted


def growth(t, cover, args):
    drift, warmth = args
    return disperse(cover, drift) * (1 - cover) - 0.4 * warmth * cover


@jax.jit
def forecast(cover, drift, warmth):
    def final_cover(warmth):
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(growth), diffrax.Tsit5(), 0.0, 4.0, 0.5, cover, args=(drift, warmth),
            stepsize_controller=diffrax.PIDController(rtol=1e-4, atol=1e-4), max_steps=32,
            saveat=diffrax.SaveAt(ts=jnp.linspace(1.0, 4.0, 4)), adjoint=diffrax.ForwardMode(),
        )
        return solution.ys.mean(axis=(1, 2))

    return jax.jvp(final_cover, (warmth,), (jnp.ones_like(warmth),))


def make_inputs():
    rng = np.random.default_rng(0)
    cover = jnp.asarray(rng.uniform(0, 0.5, (SIDE, SIDE, SPECIES)), jnp.float32)
    return cover, jnp.asarray(rng.uniform(0, 0.2, (3, 3, 1, SPECIES)), jnp.float32), jnp.float32(1.0)


if __name__ == "__main__":
    cover, drift, warmth = make_inputs()
    for scenario in range(5):
        began = time.perf_counter()
        mean, slope = forecast(cover, drift, warmth + 0.1 * scenario)
        print(f"scenario {scenario}: cover {float(mean[-1].mean()):.4f}, {time.perf_counter() - began:.3f} s")
