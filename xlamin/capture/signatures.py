"""Describes a call's arguments, so that two compilations can be told apart."""

import functools
import hashlib
import inspect
import re
from typing import Any, NamedTuple

import jax

from xlamin.capture.hooks import Call
from xlamin.capture.recording import Placement, Signature

_MOST_LEAVES = 2000


class Argument(NamedTuple):
    name: str
    position: int | None  # None if it was passed by keyword
    value: Any
    is_static: bool


def arguments_of(call: Call) -> list[Argument]:
    """In the order in which jit flattens them."""
    if call.arguments is None or call.jit.maker != "jit":
        return [Argument(f"argument {k}", k, array, False) for k, array in enumerate(call.arrays or ())]
    args, kwargs = call.arguments.args, call.arguments.kwargs
    try:
        parameters = list(inspect.signature(call.function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    names += [f"argument {k}" for k in range(len(names), len(args))]
    static = call.arguments.static_argnums
    positional = [Argument(names[k], k, value, k in static or k - len(args) in static) for k, value in enumerate(args)]
    return positional + [
        Argument(key, None, kwargs[key], key in call.arguments.static_argnames) for key in sorted(kwargs)
    ]


def describe(call: Call) -> Signature:
    signature = Signature(0.0, {})
    for name, _, value, is_static in arguments_of(call):
        if is_static:
            signature.statics[name] = _digest(value)
            if _by_identity(value):
                signature.by_identity.append(name)
            continue
        leaves, structure = jax.tree_util.tree_flatten_with_path(value)
        signature.structures[name] = _digest(structure)
        for path, leaf in leaves[:_MOST_LEAVES]:
            signature.arrays[name + jax.tree_util.keystr(path)] = _type(leaf)
            signature.placements[name + jax.tree_util.keystr(path)] = _placement(leaf)
    return signature


def _digest(value: Any) -> str:
    try:
        text = repr(value)
    except Exception:  # jit asks only for a hash, so the script runs with a broken repr
        text = type(value).__name__
    return hashlib.sha256(re.sub(r" at 0x[0-9a-f]+", "", text).encode(errors="replace")).hexdigest()[:16]


def _type(leaf: Any) -> str:
    aval = leaf if isinstance(leaf, jax.ShapeDtypeStruct) else jax.typeof(leaf)
    weak = "~" if getattr(aval, "weak_type", False) else ""
    return f"{weak}{getattr(aval, 'dtype', type(aval).__name__)}[{','.join(map(str, getattr(aval, 'shape', ())))}]"


def _placement(leaf: Any) -> Placement:
    if not isinstance(leaf, jax.Array) or not getattr(leaf, "committed", False):
        return Placement()
    layout = getattr(getattr(leaf, "format", None), "layout", None)
    return Placement(_digest((leaf.sharding, sorted(device.id for device in leaf.devices()))), _digest(layout))


def _by_identity(value: Any) -> bool:
    """Whether it equals only itself."""
    if isinstance(value, tuple | frozenset):
        return any(map(_by_identity, value))
    if isinstance(value, float | complex):
        return value != value
    if value is None or isinstance(value, type):
        return False
    if type(value).__eq__ is object.__eq__ or isinstance(value, functools.partial) or inspect.isroutine(value):
        return True
    fields = getattr(value, "__dataclass_fields__", {}).values()
    return any(_by_identity(getattr(value, field.name, None)) for field in fields if field.compare)
