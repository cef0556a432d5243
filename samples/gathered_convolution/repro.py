"""Under one jit, this runs slower than it does with the op under shard_map.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import statistics
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)  # simulated: they share this machine's cores


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(rng.uniform(1, 2, (3, 3, 8, 32)), jnp.float32),
        jax.device_put(jnp.asarray(rng.uniform(1, 2, (4, 32, 32, 32)), jnp.float32),
            jax.NamedSharding(MESH, jax.P("x"))),
    )


def inspect(weights, x):
    return lax.conv_general_dilated(x, weights, (1, 1), [(1, 1), (1, 1)],
        dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=4)


MESH = jax.sharding.Mesh(np.reshape(jax.devices()[:4], (4,)), ("x",))


def inspect_other_way(weights, x):
    def on_each_device(block, block_2):
        return lax.conv_general_dilated(block, block_2, (1, 1), [(1, 1), (1, 1)],
            dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=4)
    mapped = jax.shard_map(on_each_device, mesh=MESH, in_specs=(jax.P("x"), jax.P()), out_specs=jax.P("x"),
        check_vma=False)(x, weights)
    return mapped


slow = jax.jit(inspect)
fast = jax.jit(inspect_other_way)  # with the op under shard_map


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
    print("on 4 simulated devices", flush=True)
    main(make_inputs())
