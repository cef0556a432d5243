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
SHAPE = (192, 192)


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(rng.uniform(7e-07, 0.9, (32, 192, 192)), jnp.float32),
        jnp.asarray(rng.uniform(-300.0, 400.0, SHAPE), jnp.float32),
        jnp.asarray(rng.uniform(-1.0, 1.0, SHAPE), jnp.float32),
    )


def run(frames, x, x_2):
    return frames * (x_2 + jnp.cos(x))


def run_other_way(frames, x, x_2):
    return frames * lax.optimization_barrier(x_2 + jnp.cos(x))


slow = jax.jit(run)
fast = jax.jit(run_other_way)  # with an optimization barrier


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
