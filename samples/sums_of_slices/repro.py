"""Under one jit, this runs slower than it does without the outer jit.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import statistics
import time

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_platforms", "cpu")
np.empty(31 << 20, np.uint8)  # once this is freed, glibc reuses smaller blocks, which steadies both sides


def make_inputs():
    rng = np.random.default_rng(0)
    return (jnp.asarray(rng.uniform(5e-07, 0.9, (160, 160, 160)), jnp.float32),)


@jax.jit
def diff(volume):
    return volume[:, 1:] - volume[:, :-1]


def objective(volume):
    return jnp.sum(diff(volume)), jnp.sum(volume[1:])


slow = jax.jit(objective)
fast = objective  # without the outer jit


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
