"""Under one jit, this runs slower than it does with both branches computed and one selected.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import statistics
import timeit

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(rng.uniform(-4.7, 4.7, (50000, 5)), jnp.float32),
        jnp.asarray(rng.uniform(-0.5, 1.9, (5,)), jnp.float32),
        jnp.asarray(1, jnp.int32),
    )


def replay(primary, state, convert):
    def step(carry, row):
        return None, lax.cond(convert != 0, lambda: row, lambda: state)
    _, state = lax.scan(step, None, primary)
    return state


def replay_other_way(primary, state, convert):
    _, state_2 = lax.scan(lambda carry, row: (None, lax.select(convert != 0, row, state)), None, primary)
    return state_2


slow = jax.jit(replay)
fast = jax.jit(replay_other_way)  # with both branches computed and one selected


def milliseconds(function, inputs):
    times = timeit.repeat(lambda: jax.block_until_ready(function(*inputs)), number=1, repeat=6)
    return 1e3 * statistics.median(times[1:])  # the first call compiles, or pays for the other side's heap


def main(inputs):
    rounds = [(milliseconds(slow, inputs), milliseconds(fast, inputs)) for _ in range(5)]
    slow_ms, fast_ms = (statistics.median(side) for side in zip(*rounds))
    print(f"slow {slow_ms:.3f} ms, fast {fast_ms:.3f} ms: {slow_ms / fast_ms:.2f}x")
    print("REPRODUCED" if slow_ms > 1.25 * fast_ms else "NOT REPRODUCED")


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
