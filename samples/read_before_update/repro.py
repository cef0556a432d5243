"""Under one jit, this runs slower than it does with an optimization barrier.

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
        jnp.asarray(rng.uniform(0, 1, (32768, 64)), jnp.float32),
        jnp.asarray(0, jnp.int32),
        jnp.asarray(rng.uniform(0, 1, (64, 64)), jnp.float32),
    )


def collect(buffer, x, x_2):
    window = lax.dynamic_slice(buffer, (x, 0), (64, 64), allow_negative_indices=False)
    updated = lax.dynamic_update_slice(buffer, x_2, (x, 0), allow_negative_indices=False)
    return lax.dynamic_update_slice(updated, window, (x, 0), allow_negative_indices=False)


def collect_other_way(buffer, x, x_2):
    window = lax.dynamic_slice(buffer, (x, 0), (64, 64), allow_negative_indices=False)
    stored = lax.optimization_barrier(window)
    updated = lax.dynamic_update_slice(buffer, x_2, (x, 0), allow_negative_indices=False)
    return lax.dynamic_update_slice(updated, stored, (x, 0), allow_negative_indices=False)


slow = jax.jit(collect, donate_argnums=(0,))
fast = jax.jit(collect_other_way, donate_argnums=(0,))  # with an optimization barrier


def milliseconds(function, inputs):
    times = []
    for _ in range(6):
        copies = jax.block_until_ready(jax.tree.map(jnp.copy, inputs))  # a call uses up what is donated
        start = time.perf_counter()
        outputs = jax.block_until_ready(function(*copies))
        times.append(time.perf_counter() - start)
        del outputs
    return 1e3 * statistics.median(times[1:])  # the first call compiles, or pays for the other side's heap


def main(inputs):
    rounds = [(milliseconds(slow, inputs), milliseconds(fast, inputs)) for _ in range(5)]
    slow_ms, fast_ms = (statistics.median(side) for side in zip(*rounds))
    print(f"slow {slow_ms:.3f} ms, fast {fast_ms:.3f} ms: {slow_ms / fast_ms:.2f}x")
    print("REPRODUCED" if slow_ms > 1.25 * fast_ms else "NOT REPRODUCED")


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
