"""Describes a call's arguments, so that two compilations can be told apart."""

import functools
import hashlib
import inspect
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice
from types import ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np

from xlamin.capture.assignments import line_of, made_at
from xlamin.capture.calls import Call
from xlamin.capture.recording import BY_IDENTITY, Placement, Signature
from xlamin.capture.stacks import Place, calling_place
from xlamin.capture.wrappers import written_call
from xlamin.program.graph import Source

_MOST_LEAVES, _DEEPEST_FIELD = 2000, 4


class Argument(NamedTuple):
    name: str
    position: int | None  # None if it was passed by keyword
    value: Any
    is_static: bool


def arguments_of(call: Call) -> list[Argument]:
    """Returns the arguments as the user wrote them, also where a library's jit has rearranged them."""
    if call.arguments is None or call.jit.maker != "jit":
        return [Argument(f"argument {k}", k, array, False) for k, array in enumerate(call.arrays or ())]
    if call.jit.stack and not call.jit.stack[0].is_users and (written := written_call()):
        return _named(*written)
    return _given_to_jax(call)


def _given_to_jax(call: Call) -> list[Argument]:
    """Returns them in the order in which jit flattens them."""
    given = call.arguments
    assert given
    static = {
        *(k % len(given.args) for k in given.static_argnums if given.args and k < len(given.args)),
        *given.static_argnames,
    }
    return _named(call.function, given.args, given.kwargs, static)


def _named(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], static: Container[object] = ()
) -> list[Argument]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    names += [f"argument {k}" for k in range(len(names), len(args))]
    positional = [Argument(names[k], k, value, k in static) for k, value in enumerate(args)]
    return positional + [Argument(key, None, kwargs[key], key in static) for key in sorted(kwargs)]


def _dynamic_leaves(call: Call) -> list[Any]:
    if call.arguments is None or call.jit.maker != "jit":
        return list(call.arrays or ())
    return jax.tree.leaves([each.value for each in _given_to_jax(call) if not each.is_static])


def owners(call: Call) -> list[Argument | None]:
    """Returns for each of the call's arrays the argument that holds it."""
    holders = {id(leaf): each for each in reversed(arguments_of(call)) for leaf in jax.tree.leaves(each.value)}
    return [holders.get(id(leaf)) for leaf in _dynamic_leaves(call)]


def describe(call: Call, *, with_lines: bool = False) -> Signature:
    """Returns the Signature of a call. With `with_lines`, it also has the lines that made the arguments."""
    signature, arguments, dynamic = Signature(0.0, {}), arguments_of(call), set(map(id, _dynamic_leaves(call)))
    for name, _, value, is_static in arguments:
        signature.fields |= islice(_fields(name, value, dynamic), _MOST_LEAVES)
        leaves, structure = ([((), value)], None) if is_static else jax.tree_util.tree_flatten_with_path(value)
        if structure:
            signature.structures[name] = _digest(structure)
        for path, leaf in leaves[:_MOST_LEAVES]:
            path = name + jax.tree_util.keystr(path)
            if not is_static and (id(leaf) in dynamic or isinstance(leaf, jax.Array)):
                signature.arrays[path], signature.placements[path] = _type(leaf), _placement(leaf)
                if with_lines and signature.arrays[path].startswith("~") and (line := _birthplace(leaf)):
                    signature.made_at[path] = line
            else:
                signature.statics[path] = _digest(leaf)
                signature.by_identity += [path] if is_static and _by_identity(leaf) else []
    if with_lines and (place := calling_place()):
        keys = {each.name if each.position is None else each.position: each.name for each in arguments}
        signature.made_at = made_at(place.frame, keys) | signature.made_at
    return signature


def _birthplace(leaf: Any) -> Source | None:
    """Returns the user's line at which JAX made an array. A Python number has none."""
    traceback = getattr(leaf, "traceback", None)
    places = (Place(*each) for each in zip(*traceback.raw_frames())) if traceback else ()
    frame = next((place.frame for place in places if place.is_users), None)
    return line_of(frame.path, frame.line) if frame else None


def _fields(path: str, value: Any, dynamic: Container[int], depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yields the functions and the plain values within an argument, which a pytree may keep as static data."""
    if id(value) in dynamic or isinstance(value, jax.Array | np.ndarray | type | ModuleType) or depth > _DEEPEST_FIELD:
        return
    if isinstance(value, str | int | float | None):
        yield path, _digest(value)
    elif inspect.ismethod(value):
        yield path, f"{BY_IDENTITY}{id(value.__func__)} {id(value.__self__)}"
    elif inspect.isroutine(value) or isinstance(value, functools.partial):
        yield path, f"{BY_IDENTITY}{id(value)}"
    else:
        for step, part in islice(_parts(value), _MOST_LEAVES):
            yield from _fields(path + step, part, dynamic, depth + 1)


def _parts(value: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(value, dict):
        return ((f"[{key!r}]", part) for key, part in value.items())
    if isinstance(value, tuple | list):
        names = [f".{name}" for name in getattr(value, "_fields", ())]
        return zip(names or map("[{}]".format, range(len(value))), value)
    return ((f".{name}", part) for name, part in getattr(value, "__dict__", {}).items() if not name.startswith("_"))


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
    """Returns whether the value, or a part of it, equals only itself."""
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
