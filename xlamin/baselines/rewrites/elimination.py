"""Solves a batch of tiny systems by elementwise ops over the batch, with the partial pivoting that LAPACK uses."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from xlamin.baselines.helper_source import under_jit_without_mesh
from xlamin.baselines.rewrites.base import Region, Rewrite, Settings, plainly_if

_LARGEST = 6  # as `is_tiny_float_matrix` has it
ONE_AT_A_TIME = "JAX gives each matrix of a batch to LAPACK on its own, and for a tiny one the call is the main cost."
ROUNDS_OTHERWISE = "It assumes that the matrices are well conditioned, since it rounds otherwise than LAPACK."


def is_tiny_float_matrix(a: Any) -> bool:
    """Returns whether writing its entries out pays. The number of ops grows with the cube of the size."""
    is_float = isinstance(a, jax.Array) and a.dtype in ("float32", "float64") and not a.weak_type
    return is_float and a.ndim > 1 and 1 < a.shape[-1] == a.shape[-2] <= 6 and under_jit_without_mesh()


def eliminate(augmented: jax.Array) -> jax.Array:
    """Solves [A | B] by Gaussian elimination, in which each entry is an array over the batch."""
    size = augmented.shape[-2]
    rows = [jnp.unstack(row, axis=-1) for row in jnp.unstack(augmented, axis=-2)]
    for k in range(size):
        for i in range(k + 1, size):  # brings the largest entry of the column to the diagonal
            is_larger = abs(rows[i][k]) > abs(rows[k][k])
            pairs = list(zip(rows[k], rows[i]))
            rows[k] = tuple(jnp.where(is_larger, low, top) for top, low in pairs)
            rows[i] = tuple(jnp.where(is_larger, top, low) for top, low in pairs)
        for i in range(k + 1, size):
            factor = rows[i][k] / rows[k][k]
            rows[i] = tuple(low - factor * top for top, low in zip(rows[k], rows[i]))
        # Without the barrier, XLA would compute the earlier columns again for each later entry.
        rows[k:] = lax.optimization_barrier(rows[k:])

    solution: dict[int, jax.Array] = {}
    for k in reversed(range(size)):
        known = sum(rows[k][j] * solution[j] for j in range(k + 1, size))
        solution[k] = (jnp.stack(rows[k][size:]) - known) / rows[k][k]
    found = jnp.moveaxis(jnp.stack([solution[k] for k in range(size)]), (0, 1), (-2, -1))

    # Where a matrix is singular or not finite, rounding decides what comes out, so that is left to LAPACK.
    a, b = augmented[..., :size], augmented[..., size:]
    least_pivot = jnp.abs(jnp.stack([rows[k][k] for k in range(size)])).min(axis=0)
    is_regular = least_pivot > 100 * jnp.finfo(a.dtype).eps * jnp.abs(a).max(axis=(-2, -1))
    return lax.cond(is_regular.all() & jnp.isfinite(found.sum()), lambda: found, lambda: jnp.linalg.solve(a, b))


def solve_by_elimination(a: Any, b: Any = None) -> Any:
    """Computes `jnp.linalg.solve(a, b)`, or `inv(a)` without `b`, for all tiny matrices of a batch at once."""
    is_narrow = b is None or (isinstance(b, jax.Array) and b.ndim > 0 and 0 < b.shape[-1] <= 6)
    if not (is_tiny_float_matrix(a) and is_narrow and (b is None or b.dtype == a.dtype)):
        return jnp.linalg.inv(a) if b is None else jnp.linalg.solve(a, b)
    if b is None:
        b = jnp.eye(a.shape[-1], dtype=a.dtype)
    if b.ndim == 1:
        return solve_by_elimination(a, b[:, None])[..., 0]

    solve = jax.custom_batching.custom_vmap(eliminate)

    @solve.def_vmap
    def solve_whole_batch(size: int, is_batched: Any, augmented: jax.Array) -> tuple[jax.Array, bool]:
        # Under an ordinary vmap, the `cond` in `eliminate` would run both its branches.
        return solve(augmented), True

    batch = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = jnp.broadcast_to(a, batch + a.shape[-2:]), jnp.broadcast_to(b, batch + b.shape[-2:])
    # This gives the derivatives of a solution, in place of those of the elimination's steps.
    return lax.custom_linear_solve(
        lambda x: (a[..., None] * x[..., None, :, :]).sum(axis=-2),
        b,
        solve=lambda _, y: solve(jnp.concat([a, y], axis=-1)),
        transpose_solve=lambda _, y: solve(jnp.concat([a.mT, y], axis=-1)),
    )


def if_tiny(region: Region) -> list[Settings]:
    """Returns the settings to try for tiny matrices on a CPU, and none elsewhere.

    On an accelerator, one kernel takes the whole batch already.
    """
    is_tiny = any(len(shape) > 1 and shape[-1] <= _LARGEST for shape in region.site.shapes[:1])
    return plainly_if(is_tiny and region.backend == "cpu")


SOLVE = Rewrite(
    "elimination",
    ("jax.numpy.linalg.inv", "jax.numpy.linalg.solve"),
    solve_by_elimination,
    ("run",),
    "pivoted elimination over the whole batch",
    ONE_AT_A_TIME,
    if_tiny,
    ROUNDS_OTHERWISE,
)
