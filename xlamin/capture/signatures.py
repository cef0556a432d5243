"""Describes a call's arguments, so that two compilations can be told apart."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax

from xlamin.capture.recording import Signature

_MOST_LEAVES = 200


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return () if value is None else (value,) if isinstance(value, int | str) else tuple(value)


def split_static(
    function: Callable[..., Any], options: dict[str, Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The positional and keyword arguments that jit traces, and the static ones, each by name."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    named += [f"argument {k}" for k in range(len(named), len(args))]
    numbers = [n % len(args) if n < 0 and args else n for n in _as_tuple(options.get("static_argnums"))]
    static = {*_as_tuple(options.get("static_argnames")), *(named[n] for n in numbers if 0 <= n < len(named))}
    positional = dict(zip(named, args))
    return (
        {name: value for name, value in positional.items() if name not in static},
        {name: value for name, value in kwargs.items() if name not in static},
        {name: value for name, value in (positional | kwargs).items() if name in static},
    )


def _by_identity(value: Any) -> bool:
    if isinstance(value, tuple | frozenset):
        return any(map(_by_identity, value))
    if fields := getattr(value, "__dataclass_fields__", None):
        return type(value).__eq__ is object.__eq__ or any(_by_identity(getattr(value, name)) for name in fields)
    plain_object = value is not None and type(value).__eq__ is object.__eq__ and not isinstance(value, type)
    return plain_object or isinstance(value, functools.partial) or inspect.isroutine(value) or value != value


def describe(traced: dict[str, Any], static: dict[str, Any], *, new_function: bool) -> Signature:
    arrays = {}
    for name, tree in traced.items():
        for path, leaf in jax.tree_util.tree_leaves_with_path(tree)[:_MOST_LEAVES]:
            aval = jax.typeof(leaf) if not isinstance(leaf, jax.ShapeDtypeStruct) else leaf
            shape = ",".join(map(str, aval.shape))
            arrays[name + jax.tree_util.keystr(path)] = (
                f"{'~' * getattr(aval, 'weak_type', False)}{aval.dtype}[{shape}]"
            )
    reprs = {name: re.sub(r" at 0x[0-9a-f]+", "", repr(value))[:200] for name, value in static.items()}
    return Signature(0.0, arrays, reprs, [name for name, value in static.items() if _by_identity(value)], new_function)
