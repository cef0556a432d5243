"""Under one jit, this gives a wrong result. It gives the right one without the outer jit, and in float64.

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
        jnp.asarray(rng.uniform(0, 1, (32769, 3)), jnp.float32),
        jnp.asarray(rng.uniform(0, 1, (3, 3)), jnp.float32),
    )


def bond_energies(separation, x):
    return jnp.sum(lax.dot_general(x, separation, (((1,), (1,)), ((), ()))), axis=0)


slow = jax.jit(bond_energies)
fast = bond_energies  # without the outer jit


def in_float64(separation, x):
    cast = separation.astype(jnp.float64)
    cast_2 = x.astype(jnp.float64)
    return jnp.sum(lax.dot_general(cast_2, cast, (((1,), (1,)), ((), ()))), axis=0)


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
