"""Under one jit, this gives a wrong result. It gives the right one without the outer jit.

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


def bond_energies(separation, scatter):
    return jnp.sum(lax.dot_general(scatter, separation, (((1,), (1,)), ((), ()))), axis=0)


slow = jax.jit(bond_energies)
fast = bond_energies  # without the outer jit


def main(inputs):
    wrong = 0
    for got, expected in zip(jax.tree.leaves(slow(*inputs)), jax.tree.leaves(fast(*inputs))):
        tolerance = 1e-2 if jnp.issubdtype(got.dtype, jnp.inexact) else 0
        got, expected = (np.asarray(x).astype(complex if x.dtype.kind == "c" else float) for x in (got, expected))
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        off = ~np.isclose(got, expected, tolerance, tolerance * scale / 10, equal_nan=True)
        print(f"{off.sum()} of {off.size} elements differ: slow {got[off][:3]}, fast {expected[off][:3]}")
        wrong += off.sum()
    print("REPRODUCED" if wrong else "NOT REPRODUCED")


if __name__ == "__main__":
    print(f"jax {jax.__version__}, jaxlib {jax.lib.__version__}, {jax.devices()[0].device_kind}", flush=True)
    main(make_inputs())
