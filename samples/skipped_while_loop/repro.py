"""Under one jit, this gives a wrong result. It gives the right one op by op, and in float64.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")


def make_inputs():
    rng = np.random.default_rng(0)
    return (jnp.asarray(rng.uniform(1, 2, ()), jnp.float32),)


def price_book(x):
    def unfinished(carry):
        state, state_2 = carry
        return state < 1
    def step(carry):
        state_3, state_4 = carry
        return state_3 + 3, state_4 * x
    _, state = lax.while_loop(unfinished, step, (np.int32(0), x))
    return state


slow = jax.jit(price_book)
fast = jax.disable_jit()(price_book)  # op by op


def in_float64(x):
    cast = lax.convert_element_type(x, jnp.float64)
    def unfinished(carry):
        state, state_2 = carry
        return state < 1
    def step(carry):
        state_3, state_4 = carry
        return state_3 + 3, state_4 * cast
    _, state = lax.while_loop(unfinished, step, (np.int32(0), cast))
    return state


def reference(*inputs):
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    with jax.disable_jit():
        outputs = jax.tree.map(np.asarray, in_float64(*inputs))
    jax.config.update("jax_enable_x64", before)
    return outputs


def differs(got, expected):
    if not jnp.issubdtype(got.dtype, jnp.inexact):
        return got != expected
    got, expected = got.astype(complex), expected.astype(complex)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return ~np.isclose(got, expected, rtol=1e-2, atol=1e-3 * scale, equal_nan=True)


def main(inputs):
    outputs = [map(np.asarray, jax.tree.leaves(side(*inputs))) for side in (slow, fast, reference)]
    wrong = 0
    for got, right, exact in zip(*outputs):
        off = differs(got, right) & differs(got, exact) & ~differs(right, exact) & np.isfinite(exact)
        print(f"{off.sum()} of {off.size} elements are wrong")
        print(f"  slow {got[off][:3]}, fast {right[off][:3]}, reference {exact[off][:3]}")
        wrong += off.sum()
    print("REPRODUCED" if wrong else "NOT REPRODUCED")


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
