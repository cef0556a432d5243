"""Under one jit, this gives a wrong result. It gives the right one without the outer jit, and in float64.

Reduced by xlamin. Needs only jax and numpy: python repro.py
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_platforms", "cpu")
SHAPE = (2,)


def make_inputs():
    rng = np.random.default_rng(0)
    return (
        jnp.asarray(np.full(SHAPE, 0), jnp.float32),
        jnp.asarray(rng.uniform(0.0, 4.0, ()), jnp.float32),
        jnp.asarray(np.full(SHAPE, -1000000000.0), jnp.float32),
    )


@jax.jit
def reduce_max(quotient, log_total):
    return log_total + jnp.max(quotient)


def route(gates, log_total, x):
    quotient = x / 0.06
    return jnp.exp(quotient - reduce_max(quotient, log_total)) * gates


slow = jax.jit(route)
fast = route  # without the outer jit


def in_float64(gates, log_total, x):
    quotient = x.astype(jnp.float64) / 0.05999999865889549
    difference = quotient - (lax.convert_element_type(log_total, jnp.float64) + jnp.max(quotient))
    return jnp.exp(difference) * gates.astype(jnp.float64)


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
