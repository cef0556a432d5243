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


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(rng.uniform(0.007, 0.9, (16, 16)), jnp.float32),
        jnp.asarray(rng.uniform(-10.0, -1.0, (10000, 16)), jnp.float32),
        jnp.asarray(rng.uniform(0.06, 0.07, (16,)), jnp.float32),
        jnp.asarray(rng.integers(0, 9000, (10000,)), jnp.int32),
    )


def regimes(transitions, log_likelihoods, x, x_2):
    def step(carry, row):
        state, state_2 = carry
        reshaped = lax.dynamic_slice(log_likelihoods, (row, 0), (1, 16)).reshape(16)
        product = state_2 * (reshaped - jnp.max(reshaped))
        reduced = jnp.sum(product)
        quotient = product / reduced
        dot = lax.dot_general(transitions, quotient, (((1,), (0,)), ((), ())), precision="highest")
        return (jnp.log(reduced), dot), (quotient, state_2)
    (state, _), (state_2, state_3) = lax.scan(step, (np.float32(0.0), x), x_2)
    return state, state_2, state_3


slow = jax.jit(regimes)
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
