"""Under one jit, this runs slower than it does with the floats sorted as integers.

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
    return (jnp.asarray(rng.uniform(0, 1, (8, 2000)), jnp.float32),)


def rebalance(x):
    return lax.sort(x, 1)


def sort_as_integers(a, axis=-1, **options):
    """`jnp.sort`, which under jit sorts floats by their bits where that gives the same order."""
    usual = lambda x: jnp.sort(x, axis, **options)
    is_float = isinstance(a, jax.core.Tracer) and a.dtype in ("float16", "float32", "float64") and not a.weak_type
    if options or axis is None or not is_float:
        return usual(a)

    @jax.custom_jvp
    def by_bits(x):
        bits = lax.bitcast_convert_type(x, f"int{8 * x.itemsize}")
        has_ties = jnp.any(jnp.isnan(x) | ((x == 0) & (bits != 0)))  # equal keys whose bits differ
        magnitude = jnp.iinfo(bits.dtype).max  # flipping these bits puts the negative numbers in order
        keys = jnp.sort(jnp.where(bits < 0, bits ^ magnitude, bits), axis)
        ordered = lax.bitcast_convert_type(jnp.where(keys < 0, keys ^ magnitude, keys), x.dtype)
        return lax.cond(has_ties, lambda: usual(x), lambda: ordered)

    by_bits.defjvp(lambda primals, tangents: jax.jvp(usual, primals, tangents))  # bits have no derivative
    return by_bits(a)


def rebalance_other_way(x):
    return sort_as_integers(x, axis=1)


slow = jax.jit(rebalance)
fast = jax.jit(rebalance_other_way)  # with the floats sorted as integers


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
