"""Under one jit, this needs more memory than it does with its large temporary computed in pieces, in a loop over one axis.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(rng.integers(0, 2, (25000, 20, 5)), bool),
        jnp.asarray(rng.integers(0, 2, (25000, 6)), bool),
    )


def associations(x, x_2):
    spread = lax.broadcast_in_dim(x_2, (25000, 20, 5, 6), (0, 3))
    and_2 = lax.broadcast_in_dim(x, (25000, 20, 5, 6), (0, 1, 2)) & spread
    return jnp.sum(and_2.astype(jnp.float32), axis=0)


def associations_other_way(x, x_2):
    def step(i, state):
        product = i * 250
        window = lax.dynamic_slice(x, (product, 0, 0), (250, 20, 5), allow_negative_indices=False)
        window_2 = lax.dynamic_slice(x_2, (product, 0), (250, 6), allow_negative_indices=False)
        spread = lax.broadcast_in_dim(window_2, (250, 20, 5, 6), (0, 3))
        and_2 = lax.broadcast_in_dim(window, (250, 20, 5, 6), (0, 1, 2)) & spread
        return state + jnp.sum(and_2.astype(jnp.float32), axis=0)
    state = lax.fori_loop(0, 100, step, jnp.full((20, 5, 6), 0.0, jnp.float32))
    return state


slow = jax.jit(associations)
fast = jax.jit(associations_other_way)  # with its large temporary computed in pieces, in a loop over one axis


def megabytes(function, inputs):
    """Of the inputs, the outputs and XLA's temporaries. It compiles the function, and does not run it."""
    lowered = function.lower(*inputs)
    given = sum(np.prod(x.shape) * x.dtype.itemsize for x in jax.tree.leaves((inputs, lowered.out_info)))
    memory = lowered.compile().memory_analysis()
    return (given - memory.alias_size_in_bytes + memory.temp_size_in_bytes) / 1e6


def main(inputs):
    slow_mb, fast_mb = megabytes(slow, inputs), megabytes(fast, inputs)
    print(f"slow {slow_mb:.1f} MB, fast {fast_mb:.1f} MB: {slow_mb / fast_mb:.2f}x")
    print("REPRODUCED" if slow_mb > 1.25 * fast_mb else "NOT REPRODUCED")


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
