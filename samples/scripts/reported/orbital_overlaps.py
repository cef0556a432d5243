"""Weights the overlaps of orbitals on a grid, for each spin."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def overlaps(weights, orbitals, density):
    pairs = jnp.einsum("xga,xgb,gs->gsab", orbitals, orbitals, density)
    return 0.5 * jnp.einsum("sg,gsab->sab", weights, pairs)


rng = np.random.default_rng(0)
shapes = (2, 3000), (3, 3000, 40), (3000, 2)
weights, orbitals, density = (jnp.asarray(rng.random(shape), "float32") for shape in shapes)
for _ in range(5):
    matrix = overlaps(weights, orbitals, density)
print(float(matrix.mean()))
