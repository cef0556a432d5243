"""Under one jit, this needs more memory than it does with its large temporary computed in pieces, in a loop over one axis.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")
SHAPE = (16, 1, 128, 128, 3)


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(rng.uniform(0, 1, (16, 1)), jnp.float32),
        jnp.asarray(np.full(SHAPE, 0), jnp.int32),
        jnp.asarray(rng.integers(-10, 100, (16, 128, 128, 3)), jnp.int32),
        jnp.asarray(rng.integers(6, 40000, SHAPE), jnp.int32),
    )


def augment(x, x_2, x_3, x_4):
    spread = jnp.expand_dims(x_3, 1)
    spread_2 = jnp.expand_dims(x_3, 1)
    spread_3 = jnp.expand_dims(x_3, 1)
    spread_4 = jnp.expand_dims(x_3, 1)
    joined = jnp.concatenate([x_2, x_2, x_4, x_2, spread, spread_2, spread_3, spread_4], axis=1)
    gathered = lax.gather(x, jnp.expand_dims(joined, -1),
        lax.GatherDimensionNumbers((), (1,), (1,), (0,), (0,)), (1, 1), mode="promise_in_bounds")
    return jnp.sum(gathered, axis=1)


def augment_other_way(x, x_2, x_3, x_4):
    spread = jnp.full((16, 128, 128, 3), 0.0, jnp.float32)
    def step(i, state):
        product = i * 2
        window = lax.dynamic_slice(x_3, (0, product, 0, 0), (16, 2, 128, 3), allow_negative_indices=False)
        spread_2 = jnp.expand_dims(window, 1)
        spread_3 = jnp.expand_dims(window, 1)
        spread_4 = jnp.expand_dims(window, 1)
        spread_5 = jnp.expand_dims(window, 1)
        window_2 = lax.dynamic_slice(x_2, (0, 0, product, 0, 0), (16, 1, 2, 128, 3),
            allow_negative_indices=False)
        window_3 = lax.dynamic_slice(x_4, (0, 0, product, 0, 0), (16, 1, 2, 128, 3),
            allow_negative_indices=False)
        joined = jnp.concatenate([window_2, window_2, window_3, window_2, spread_2, spread_3, spread_4,
            spread_5], axis=1)
        gathered = lax.gather(x, jnp.expand_dims(joined, -1),
            lax.GatherDimensionNumbers((), (1,), (1,), (0,), (0,)), (1, 1), mode="promise_in_bounds")
        reduced = jnp.sum(gathered, axis=1)
        return lax.dynamic_update_slice(state, reduced, (0, product, 0, 0), allow_negative_indices=False)
    state = lax.fori_loop(0, 64, step, spread)
    return state


slow = jax.jit(augment)
fast = jax.jit(augment_other_way)  # with its large temporary computed in pieces, in a loop over one axis


def megabytes(function, inputs):
    """Of the inputs, the outputs and XLA's temporaries. It compiles the function, and does not run it."""
    lowered = function.lower(*inputs)
    given = sum(np.prod(x.shape) * x.dtype.itemsize for x in jax.tree.leaves((inputs, lowered.out_info)))
    return (given + lowered.compile().memory_analysis().temp_size_in_bytes) / 1e6


def main(inputs):
    slow_mb, fast_mb = megabytes(slow, inputs), megabytes(fast, inputs)
    print(f"slow {slow_mb:.1f} MB, fast {fast_mb:.1f} MB: {slow_mb / fast_mb:.2f}x")
    print("REPRODUCED" if slow_mb > 1.25 * fast_mb else "NOT REPRODUCED")


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
