"""Logs the height of a few rockets until each has spent its fuel."""

import jax
import jax.numpy as jnp
import numpy as np

STEPS = 6000


def ascent(fuel):
    def burn(state):
        step, speed, heights = state
        speed = speed + 0.01 * (20 - 1e-3 * speed**2)
        return step + 1, speed, heights.at[step + 1].set(heights[step] + 0.01 * speed)

    return jax.lax.while_loop(lambda state: state[0] < fuel, burn, (0, 0.0, jnp.zeros(STEPS)))[2]


@jax.jit
def ascents(fuels):
    return jax.vmap(ascent)(fuels)


fuels = jnp.asarray(np.random.default_rng(0).integers(STEPS // 2, STEPS - 1, 8), "int32")
for _ in range(5):
    heights = ascents(fuels)
print(float(heights.max()))
