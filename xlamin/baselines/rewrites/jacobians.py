"""Writes `jacrev` and `jacfwd` for each other."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from xlamin.baselines.helper_source import under_jit_without_mesh, whole_batch_agrees
from xlamin.baselines.rewrites.base import Region, Rewrite, Settings


def jacobian_by_size(fun: Any, argnums: Any = 0, *rest: Any, forward: Any = None, **options: Any) -> Any:
    """Computes `jax.jacrev`, or with `forward` `jax.jacfwd`, in the other mode where that takes fewer passes."""
    written_mode, other_mode = (jax.jacfwd, jax.jacrev) if forward else (jax.jacrev, jax.jacfwd)
    as_written = written_mode(fun, argnums, *rest, **options)

    def jacobian(*args: Any, **kwargs: Any) -> Any:
        if rest or options or not isinstance(argnums, int) or not under_jit_without_mesh():
            return as_written(*args, **kwargs)
        traced = jax.make_jaxpr(functools.partial(fun, *args, **kwargs))()
        inputs, outputs = [jax.typeof(x) for x in jax.tree.leaves(args[argnums])], traced.out_avals
        is_real = {str(x.dtype) for x in (*inputs, *outputs)} in ({"float32"}, {"float64"})
        has_one_mode = traced.effects or any(op in str(traced) for op in ("custom_vjp", "while", "callback"))
        forward_is_cheaper = sum(x.size for x in inputs) <= sum(y.size for y in outputs)
        if not is_real or has_one_mode or forward_is_cheaper == bool(forward):
            return as_written(*args, **kwargs)

        found = other_mode(fun, argnums)(*args, **kwargs)
        # At a kink, such as that of sqrt(relu(x)), one mode can give NaN where the other gives zero.
        is_finite = whole_batch_agrees(jnp.isfinite(sum(x.sum() for x in jax.tree.leaves(found))))
        return lax.cond(is_finite, lambda: found, functools.partial(as_written, *args, **kwargs))

    return jacobian


def _settings(region: Region) -> list[Settings]:
    return [{"forward": True}] if region.site.function == "jax.jacfwd" else [{}]


OTHER_MODE = Rewrite(
    "jacobian",
    ("jax.jacfwd", "jax.jacrev", "jax.jacobian"),
    jacobian_by_size,
    ("run", "memory"),
    "the other mode of differentiation",
    "jacrev, which jax.jacobian is too, takes one pass for each output, and jacfwd one for each input.",
    _settings,
    "It assumes that the function has no side effects in Python, and that no NaN is wanted from its Jacobian.",
)
