"""Factors and solves a batch of tiny triangular systems by elementwise ops over the batch, in LAPACK's own order."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xlamin.baselines.helper_source import whole_batch_agrees
from xlamin.baselines.rewrites.base import Rewrite
from xlamin.baselines.rewrites.elimination import ONE_AT_A_TIME, ROUNDS_OTHERWISE, if_tiny, is_tiny_float_matrix


def cholesky_by_entries(a: Any, **options: Any) -> Any:
    """Computes `jnp.linalg.cholesky` for all tiny matrices of a batch at once."""
    if options or not is_tiny_float_matrix(a):
        return jnp.linalg.cholesky(a, **options)
    size = a.shape[-1]
    lower = [[jnp.zeros_like(a[..., 0, 0])] * size for _ in range(size)]
    is_definite = jnp.isfinite(a).all(axis=(-2, -1))
    for i, j in zip(*np.tril_indices(size)):
        rest = (a[..., i, j] + a[..., j, i]) / 2 - sum(lower[i][k] * lower[j][k] for k in range(j))
        if i == j:
            is_definite &= rest > 100 * jnp.finfo(a.dtype).eps * a[..., i, i]
            lower[i][j] = jnp.sqrt(jnp.where(is_definite, rest, 1))
        else:
            lower[i][j] = rest / lower[j][j]
    factor = jnp.stack([jnp.stack(row, axis=-1) for row in lower], axis=-2)
    # Where a matrix is barely definite, rounding decides whether it fails, so that is left to LAPACK.
    return jax.lax.cond(whole_batch_agrees(is_definite), lambda: factor, lambda: jnp.linalg.cholesky(a))


def solve_by_substitution(a: Any, b: Any, *rest: Any, lower: bool = False, **options: Any) -> Any:
    """Computes `jax.scipy.linalg.solve_triangular` for all tiny matrices of a batch at once."""
    columns = b[:, None] if isinstance(b, jax.Array) and b.ndim == 1 else b
    is_tiny = is_tiny_float_matrix(a) and isinstance(columns, jax.Array)
    if rest or options or not is_tiny or (columns.shape[:-1], columns.dtype) != (a.shape[:-1], a.dtype):
        return jax.scipy.linalg.solve_triangular(a, b, *rest, lower=lower, **options)
    size = a.shape[-1]
    solution: dict[int, jax.Array] = {}
    order = list(range(size) if lower else reversed(range(size)))
    for done, i in enumerate(order):
        known = sum(a[..., i, j, None] * solution[j] for j in order[:done])
        solution[i] = (columns[..., i, :] - known) / a[..., i, i, None]
    return jnp.stack([solution[i] for i in range(size)], axis=-2).reshape(b.shape)


CHOLESKY = Rewrite(
    "cholesky",
    ("jax.numpy.linalg.cholesky",),
    cholesky_by_entries,
    ("run",),
    "the Cholesky factor written out over the whole batch",
    ONE_AT_A_TIME,
    if_tiny,
    ROUNDS_OTHERWISE,
)
SUBSTITUTION = Rewrite(
    "substitution",
    ("jax.scipy.linalg.solve_triangular",),
    solve_by_substitution,
    ("run",),
    "substitution over the whole batch",
    ONE_AT_A_TIME,
    if_tiny,
    ROUNDS_OTHERWISE,
)
