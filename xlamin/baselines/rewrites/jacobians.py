"""Writes `jacrev` and `jacfwd` for each other."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from xlamin.baselines.rewrites.base import Region, Rewrite, Settings


def jacobian_by_size(
    fun: Any, argnums: Any = 0, *rest: Any, forward: Any = None, guard: Any = None, **more: Any
) -> Any:
    """`jax.jacrev`, or `jacfwd` with `forward`, which under jit takes the other mode where that needs fewer passes."""
    usual, other = (jax.jacfwd, jax.jacrev) if forward else (jax.jacrev, jax.jacfwd)

    def jacobian(*args: Any, **kwargs: Any) -> Any:
        as_usual = lambda: usual(fun, argnums, *rest, **more)(*args, **kwargs)
        inputs = jax.tree.leaves(args[argnums]) if isinstance(argnums, int) else []
        if rest or more or not inputs or not all(isinstance(x, jax.core.Tracer) for x in inputs):
            return as_usual()
        traced = jax.make_jaxpr(lambda: fun(*args, **kwargs))()
        is_real = {str(x.dtype) for x in (*inputs, *traced.out_avals)} in ({"float32"}, {"float64"})
        has_one_mode = traced.effects or any(word in str(traced) for word in ("custom_vjp", "while", "callback"))
        is_wide = sum(x.size for x in inputs) > sum(y.size for y in traced.out_avals)
        if not is_real or has_one_mode or is_wide != bool(forward):
            return as_usual()
        found = other(fun, argnums)(*args, **kwargs)  # the two modes spread a NaN differently
        is_finite = jnp.isfinite(sum(x.sum() for x in jax.tree.leaves(found)))
        return lax.cond(is_finite, lambda: found, as_usual) if guard else found

    return jacobian


def _settings(region: Region) -> list[Settings]:
    """Under `vmap` the guard costs both modes. Only forward mode may go without it, as it makes no new NaN."""
    if region.site.function == "jax.jacfwd":
        return [{"forward": True, "guard": True}]
    return [{"guard": True}, {"guard": False}]


OTHER_MODE = Rewrite(
    "jacobian",
    ("jax.jacfwd", "jax.jacrev", "jax.jacobian"),
    jacobian_by_size,
    ("run", "memory"),
    "the other mode of differentiation",
    "jacrev, which jax.jacobian is too, takes one pass for each output, and jacfwd one for each input.",
    _settings,
)
