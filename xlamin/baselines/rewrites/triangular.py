"""Factors and solves a batch of tiny triangular systems by elementwise ops over the batch, in LAPACK's own order."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xlamin.baselines.rewrites.base import Rewrite
from xlamin.baselines.rewrites.elimination import ONE_AT_A_TIME, if_tiny


def cholesky_by_entries(a: Any, **options: Any) -> Any:
    """`jnp.linalg.cholesky`, which under jit takes all tiny matrices of a batch at once."""
    is_tiny = isinstance(a, jax.core.Tracer) and a.ndim > 1 and 1 < (n := a.shape[-1]) == a.shape[-2] <= 6
    if options or not (is_tiny and a.dtype in ("float32", "float64") and not a.weak_type):
        return jnp.linalg.cholesky(a, **options)
    low, is_tame = [[jnp.zeros_like(a[..., 0, 0])] * n for _ in range(n)], jnp.isfinite(a).all((-2, -1))
    for i, j in zip(*np.tril_indices(n)):
        rest = (a[..., i, j] + a[..., j, i]) / 2 - sum(low[i][k] * low[j][k] for k in range(j))
        is_tame &= (i != j) | (rest > 100 * jnp.finfo(a.dtype).eps * a[..., i, i])  # or rounding decides if it fails
        low[i][j] = jnp.sqrt(jnp.where(is_tame, rest, 1)) if i == j else rest / low[j][j]
    (all_of := jax.custom_batching.custom_vmap(lambda x: x.all())).def_vmap(lambda size, _, x: (all_of(x), False))
    factor = jnp.stack([jnp.stack(row, -1) for row in low], -2)
    return jax.lax.cond(all_of(is_tame), lambda: factor, lambda: jnp.linalg.cholesky(a))


def solve_by_substitution(a: Any, b: Any, *rest: Any, lower: bool = False, **options: Any) -> Any:
    """`jax.scipy.linalg.solve_triangular`, which under jit takes all tiny matrices of a batch at once."""
    is_tiny = isinstance(a, jax.core.Tracer) and a.ndim > 1 and 1 < (n := a.shape[-1]) == a.shape[-2] <= 6
    y = b[:, None] if isinstance(b, jax.Array) and b.ndim == 1 else b
    is_alike = is_tiny and isinstance(y, jax.Array) and (y.shape[:-1], y.dtype) == (a.shape[:-1], a.dtype)
    if rest or options or not (is_alike and a.dtype in ("float32", "float64") and not a.weak_type):
        return jax.scipy.linalg.solve_triangular(a, b, *rest, lower=lower, **options)
    x = dict[int, jax.Array]()
    for i in range(n) if lower else reversed(range(n)):
        x[i] = (y[..., i, :] - sum(a[..., i, j, None] * x[j] for j in x)) / a[..., i, i, None]
    return jnp.stack([x[i] for i in range(n)], -2).reshape(b.shape)


CHOLESKY = Rewrite(
    "cholesky",
    ("jax.numpy.linalg.cholesky",),
    cholesky_by_entries,
    ("run",),
    "the Cholesky factor written out over the whole batch",
    ONE_AT_A_TIME,
    if_tiny,
)
SUBSTITUTION = Rewrite(
    "substitution",
    ("jax.scipy.linalg.solve_triangular",),
    solve_by_substitution,
    ("run",),
    "substitution over the whole batch",
    ONE_AT_A_TIME,
    if_tiny,
)
