"""Solves a batch of tiny systems by elementwise ops over the batch, with the partial pivoting that LAPACK uses.

The barrier after each column keeps XLA from computing the earlier columns again for each element of the later ones.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from xlamin.baselines.rewrites.base import Region, Rewrite, Settings, plainly_if

_LARGEST = 6  # as the helpers have it: their ops grow with the square of the size
ONE_AT_A_TIME = "JAX gives each matrix of a batch to LAPACK on its own, and for a tiny one the call is the main cost."


def solve_by_elimination(a: Any, b: Any = None) -> Any:
    """`jnp.linalg.solve`, or `inv` without `b`, which under jit takes all tiny matrices of a batch at once."""
    is_tiny = isinstance(a, jax.core.Tracer) and a.ndim > 1 and 1 < (n := a.shape[-1]) == a.shape[-2] <= 6
    is_narrow = b is None or (isinstance(b, jax.Array) and b.ndim > 0 and 0 < b.shape[-1] <= 6)
    if not (is_tiny and is_narrow and a.dtype in ("float32", "float64") and (b is None or b.dtype == a.dtype)):
        return jnp.linalg.inv(a) if b is None else jnp.linalg.solve(a, b)

    def eliminate(both: Any) -> Any:
        rows = [jnp.unstack(row, axis=-1) for row in jnp.unstack(both, axis=-2)]
        for k in range(n):
            for i in range(k + 1, n):
                swap = jax.tree_util.Partial(jnp.where, abs(rows[i][k]) > abs(rows[k][k]))
                rows[k], rows[i] = [*map(swap, rows[i], rows[k])], [*map(swap, rows[k], rows[i])]
            below = [[x - row[k] / rows[k][k] * p for x, p in zip(row, rows[k])] for row in rows[k + 1 :]]
            rows[k:] = lax.optimization_barrier([rows[k], *below])
        for k in reversed(range(n)):
            rows[k] = (jnp.stack(rows[k][n:]) - sum(rows[k][j] * rows[j] for j in range(k + 1, n))) / rows[k][k]
        x, usual = jnp.moveaxis(jnp.stack(rows), (0, 1), (-2, -1)), lambda: jnp.linalg.solve(*jnp.split(both, [n], -1))
        return lax.cond(jnp.isfinite(x.sum() + both[..., :n].sum()), lambda: x, usual)

    (solve := jax.custom_batching.custom_vmap(eliminate)).def_vmap(lambda size, _, both: (solve(both), True))
    y = jnp.eye(n, dtype=a.dtype) if b is None else b[:, None] if b.ndim == 1 else b
    a, y = (jnp.broadcast_to(x, jnp.broadcast_shapes(a.shape[:-2], y.shape[:-2]) + x.shape[-2:]) for x in (a, y))
    by = lambda matrix: lambda _, x: solve(jnp.concat([matrix, x], axis=-1))
    x = lax.custom_linear_solve(lambda x: (a[..., None] * x[..., None, :, :]).sum(-2), y, by(a), by(a.mT))
    return x[..., 0] if b is not None and b.ndim == 1 else x


def det_by_elimination(a: Any) -> Any:
    """`jnp.linalg.det`, which under jit takes all tiny matrices of a batch at once."""
    is_tiny = isinstance(a, jax.core.Tracer) and a.ndim > 1 and 3 < a.shape[-1] == a.shape[-2] <= 6
    if not (is_tiny and a.dtype in ("float32", "float64")):
        return jnp.linalg.det(a)

    @jax.custom_batching.custom_vmap
    def eliminate(a: Any) -> Any:
        rows, det = list(jnp.moveaxis(a, (-2, -1), (0, 1))), jnp.ones(a.shape[:-2], a.dtype)
        while rows:
            top, *rows = rows
            for i, row in enumerate(rows):
                swap = abs(row[0]) > abs(top[0])
                top, rows[i], det = jnp.where(swap, row, top), jnp.where(swap, top, row), jnp.where(swap, -det, det)
            rows, det = lax.optimization_barrier(([row[1:] - row[0] / top[0] * top[1:] for row in rows], det * top[0]))
        return lax.cond(jnp.isfinite(det.sum() + a.sum()), lambda: det, lambda: jnp.linalg.det(a))

    eliminate.def_vmap(lambda size, is_batched, a: (eliminate(a), True))
    det = jax.custom_jvp(lambda a: eliminate(a))
    det.defjvp(lambda primals, tangents: jax.jvp(jnp.linalg.det, primals, tangents))  # which copes with singular ones
    return det(a)


def if_tiny(region: Region) -> list[Settings]:
    return plainly_if(any(len(shape) > 1 and shape[-1] <= _LARGEST for shape in region.site.shapes[:1]))


_PHRASE = "pivoted elimination over the whole batch"
SOLVE = Rewrite(
    "elimination",
    ("jax.numpy.linalg.inv", "jax.numpy.linalg.solve"),
    solve_by_elimination,
    ("run",),
    _PHRASE,
    ONE_AT_A_TIME,
    if_tiny,
)
DETERMINANT = Rewrite(
    "determinant", ("jax.numpy.linalg.det",), det_by_elimination, ("run",), _PHRASE, ONE_AT_A_TIME, if_tiny
)
