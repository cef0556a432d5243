"""Under one jit, this runs slower than it does with xla_disable_hlo_passes=fusion.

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
        jnp.asarray(rng.uniform(0, 1, (50, 802)), jnp.float32),
        jnp.asarray(rng.integers(200, 300, ()), jnp.int32),
        jnp.asarray(rng.integers(60, 200, (2,)), jnp.int32),
    )


def train_step(x, x_2, x_3):
    def step(_, carry):
        state, state_2 = carry
        scattered = lax.scatter(state, x_3, np.float32(0.0), lax.ScatterDimensionNumbers((), (0, 1), (0, 1)),
            indices_are_sorted=True, unique_indices=True, mode="promise_in_bounds")
        gathered = lax.gather(state, x_3, lax.GatherDimensionNumbers((), (0, 1), (0, 1)), (1, 1),
            mode="promise_in_bounds")
        spread = jnp.full((1, 25), 0.0, jnp.float32)
        updated = lax.dynamic_update_slice(scattered, spread, (x_2, x_2), allow_negative_indices=False)
        window = lax.dynamic_slice(scattered, (x_2, x_2), (1, 25), allow_negative_indices=False)
        spread_2 = jnp.full((50, 802), 0.0, jnp.float32)
        updated_2 = lax.dynamic_update_slice(spread_2, window, (x_2, x_2), allow_negative_indices=False)
        return updated + updated_2, gathered
    _, state_2 = lax.fori_loop(0, 75, step, (x, np.float32(0.0)))
    return state_2


slow = jax.jit(train_step)
fast = jax.jit(train_step, compiler_options={'xla_disable_hlo_passes': 'fusion'})  # with xla_disable_hlo_passes=fusion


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
