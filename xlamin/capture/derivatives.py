"""Traces a captured function under `jvp`, `vjp` or `vmap`, as a function of the same flat arguments."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from xlamin.capture.abstract_call import AbstractCall
from xlamin.capture.tracing import Transformation


def traced_under(call: AbstractCall, transformation: Transformation) -> Any:
    """Traces a function of the same flat arguments that gives a derivative of the call, or a batch of two calls."""

    def transformed(*leaves: Any) -> Any:
        if transformation == "vmap":
            return jax.vmap(call.apply)(
                *(jnp.stack([leaf, jnp.flip(leaf) if _is_inexact(leaf) else leaf]) for leaf in leaves)
            )
        function, primals = _of_floats(call.apply, leaves), [*filter(_is_inexact, leaves)]
        if transformation == "jvp":
            return jax.jvp(function, (primals,), ([*map(_direction, primals)],))[1]
        outputs, pull_back = jax.vjp(function, primals)
        return pull_back([*map(_direction, outputs)])

    return jax.jit(transformed).trace(*call.leaves)


def float_places(call: AbstractCall) -> list[int]:
    return [place for place, leaf in enumerate(call.leaves) if _is_inexact(leaf)]


def _of_floats(function: Callable[..., Any], leaves: Sequence[Any]) -> Callable[[list[Any]], list[Any]]:
    """Returns the function from its floating-point arguments to its floating-point results."""

    def restricted(floats: list[Any]) -> list[Any]:
        given = iter(floats)
        outputs = function(*(next(given) if _is_inexact(leaf) else leaf for leaf in leaves))
        return [jnp.asarray(each) for each in jax.tree.leaves(outputs) if _is_inexact(each)]

    return restricted


def _is_inexact(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(jax.typeof(leaf).dtype, jnp.inexact)


def _direction(like: Any) -> Any:
    """Returns a tangent whose neighbouring elements differ, so that a wrong permutation shows."""
    return (1 + jnp.arange(like.size) % 7).reshape(like.shape).astype(like.dtype)
