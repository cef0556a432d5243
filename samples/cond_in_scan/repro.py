"""Under one jit, this runs slower than it does with both branches computed and one selected.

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
        jnp.asarray(rng.uniform(0, 1, (100000, 5)), jnp.float32),
        jnp.asarray(rng.uniform(0, 1, (5,)), jnp.float32),
        jnp.asarray(1, jnp.int32),
    )


def replay(backup, x, x_2):
    def step(state, row):
        return state + lax.cond(x_2 != 0, lambda: x, lambda: row), None
    state, _ = lax.scan(step, x, backup)
    return state


def replay_other_way(backup, x, x_2):
    def step(state, row):
        return state + lax.select(x_2 != 0, x, row), None
    state, _ = lax.scan(step, x, backup)
    return state


slow = jax.jit(replay)
fast = jax.jit(replay_other_way)  # with both branches computed and one selected


def milliseconds(function, inputs):
    times = []
    for _ in range(6):
        start = time.perf_counter()
        outputs = jax.block_until_ready(function(*inputs))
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
