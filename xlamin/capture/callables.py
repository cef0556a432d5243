"""Makes a function that `jax.jit` takes out of any callable: a library's jitted function, a module or a partial."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

_NUMBERS = bool | int | float | complex


class Jittable(NamedTuple):
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]


def jittable_forms(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Iterator[Jittable]:
    """Yields ways to trace the call, until one works. Python's numbers are traced, if they can be."""
    is_jaxs_own = hasattr(function, "_jit_info")
    if is_jaxs_own or (_is_plain((args, kwargs)) and jax.tree.leaves(function) == [function]):
        yield Jittable(function, args, kwargs)
    if not is_jaxs_own:
        yield _of_arrays(function, args, kwargs, jax.Array | np.ndarray | np.generic | _NUMBERS)
        yield _of_arrays(function, args, kwargs, jax.Array | np.ndarray | np.generic)


def _is_plain(value: Any) -> bool:
    """Returns whether it is arrays and numbers in Python's own containers, which no call can change in place."""
    if isinstance(value, tuple | list | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, jax.Array | np.ndarray | np.generic | jax.ShapeDtypeStruct | _NUMBERS)


def _of_arrays(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], traced: Any) -> Jittable:
    """Returns the call as a function of only those leaves whose types are in `traced`.

    The call is made on copies of the arguments. What it changes in those is among its results.
    """
    leaves, tree = jax.tree.flatten((function, args, kwargs))
    positions = [k for k, leaf in enumerate(leaves) if isinstance(leaf, traced)]

    def call(*arrays: Any) -> Any:
        given = dict(zip(positions, arrays))
        own, own_args, own_kwargs = copies = jax.tree.unflatten(tree, [given.get(*each) for each in enumerate(leaves)])
        results, unchanged = own(*own_args, **own_kwargs), set(map(id, arrays))
        changed = [leaf for leaf in jax.tree.leaves(copies) if id(leaf) not in unchanged]
        return [leaf for leaf in (*jax.tree.leaves(results), *changed) if isinstance(leaf, jax.Array)]

    call.__name__ = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return Jittable(call, [leaves[k] for k in positions], {})
