"""Under one jit, this runs slower than it does on jax 0.12.1.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import statistics
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")
SHAPE = (16,)


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(rng.uniform(-10.0, -0.6, (5000, 16)), jnp.float32),
        jnp.asarray(rng.uniform(0.06, 0.07, SHAPE), jnp.float32),
        jnp.asarray(rng.uniform(0.0005, 0.5, SHAPE), jnp.float32),
        jnp.asarray(rng.uniform(-4.0, -3.0, ()), jnp.float32),
        jnp.asarray(rng.uniform(0.003, 0.9, (16, 16)), jnp.float32),
    )


def track(scores, x, x_2, x_3, x_4):
    def step(carry, row):
        state, state_2, state_3 = carry
        difference = row - jnp.max(row)
        quotient = difference / jnp.sum(difference)
        return (x_3, x_4 @ quotient, state_3 + quotient), state_2
    (state, _, state_3), state_2 = lax.scan(step, (np.float32(0.0), x, x_2), scores)
    return state, state_2, state_3


slow = jax.jit(track)
fast = slow  # run this script once as it is, and once on jax 0.12.1


def milliseconds(function, inputs):
    times = []
    for _ in range(6):
        start = time.perf_counter()
        outputs = jax.block_until_ready(function(*inputs))
        times.append(time.perf_counter() - start)
        del outputs
    return 1e3 * statistics.median(times[1:])  # the first call compiles, or pays for the other side's heap


def main(inputs):
    print(f"{statistics.median(milliseconds(slow, inputs) for _ in range(5)):.3f} ms")
    print("REPRODUCED if that is at least 1.3 times what it prints on jax 0.12.1")


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
