"""Says why a function compiled again. The cause is in the user's code, so the result is a fix and no draft."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xlamin import policy
from xlamin.capture.recording import BY_IDENTITY, Function, Placement, Signature
from xlamin.program.graph import Source
from xlamin.triage.findings import Finding

_STEP = re.compile(r"\[[^\]]*\]|\.?[^.[]+")  # of a path such as `state.layers[0]`
_LOOPS = ("scan", "while", "cond")


class _Cause(NamedTuple):
    least: int  # the compilations from which it counts as a fault
    what: str
    fix: str
    is_waste: bool = False  # the program is the same each time, so one costly compilation more is a fault already


_FUNCTION = _Cause(
    2,
    "a new function object each time",
    "Define and jit it once, outside the loop or the enclosing function, and pass what changes as arguments.",
)
_CLOSURE = _FUNCTION._replace(least=4)  # each is another program, and a few are no more than a model's modes
_LOOP = _Cause(
    3,
    "outside jit, a lax loop or branch whose body is a new function compiles on every call, as lax.map always does",
    "Move the call into a function under jax.jit, defined once, and pass what changes as arguments.",
    is_waste=True,
)
_SHARD_MAP = _Cause(
    2,
    "outside jit, shard_map compiles each of its ops on every call",
    "Wrap the shard_map in jax.jit, once.",
)
_IDENTITY = _Cause(
    2,
    "the static argument `{}` is a new object each time, and never compares equal",
    "Make its class a frozen dataclass, or give it __eq__ and __hash__, or create it once and reuse it.",
)
_FIELD = _Cause(
    2,
    "`{}` holds a function that is new each time, and JAX compares it by identity",
    "Make it once, outside the loop, and use that one every time. An optimizer such as optax.adam(...) can be shared.",
)
_VALUE = _Cause(
    4, "the static argument `{}` keeps changing", "Make it an ordinary argument, or limit it to a few values."
)
_SHAPE = _Cause(4, "the shape of `{}` keeps changing", "Pad it to one size, or to a few, and mask the padding.")
_DTYPE = _Cause(3, "the dtype of `{}` changes", "Convert it to one dtype before the call.")
_WEAK = _Cause(
    2,
    "`{}` changes between a weak type (a Python number) and an array",
    "Give it a dtype from the first call on, as in jnp.asarray(x, jnp.float32).",
)
_STRUCTURE = _Cause(
    4,
    "the structure of the arguments changes at `{}`",
    "Keep the same keys, lengths and static fields in every call.",
)
_COMMITTED = _Cause(
    4,
    "`{}` is committed to a device in one call and not in another",
    "Place it with jax.device_put before the first call, where the later calls have it. "
    "A result is committed whenever an argument is.",
    is_waste=True,
)
_SHARDING = _Cause(
    4,
    "the sharding or the device of `{}` changes",
    "Give it one sharding from the first call on, with jax.device_put, and keep that with jit's out_shardings.",
    is_waste=True,
)
_LAYOUT = _Cause(
    4, "the layout of `{}` changes", "Give it one layout from the first call on, with jax.device_put.", is_waste=True
)
_CONTEXT = _Cause(
    4,
    "it gives another program for the same arguments: a JAX setting, a mesh or a static value keeps changing",
    "Keep those the same in every call. JAX_EXPLAIN_CACHE_MISSES=1 shows which it is.",
)
_CACHE = _Cause(
    3,
    "the same program compiled again for the same arguments",
    "Look for jax.clear_caches(), and for a pytree's static field that never compares equal. "
    "JAX_EXPLAIN_CACHE_MISSES=1 shows the reason.",
)
_UNSEEN = _Cause(  # a log shows neither functions nor static arguments
    3,
    "the same signature compiled again: a new function object each time, "
    "or a static argument that changes or never compares equal",
    "Jit it once, outside the loop. "
    "To see which it is, run xlamin check on the script, or set JAX_EXPLAIN_CACHE_MISSES=1.",
)

_MAY_BE_MEANT = (_SHAPE, _VALUE, _DTYPE, _STRUCTURE)  # as in a test suite, which tries a few of each on purpose


def _changed(new: Mapping[str, object], old: Mapping[str, object]) -> str | None:
    return next((name for name in (*new, *old) if new.get(name) != old.get(name)), None)


def _changed_field(new: Signature, old: Signature, argument: str, *, by_identity: bool = False) -> str | None:
    """Returns the path to the smallest part of the argument that holds all of its fields which have changed."""
    changed = [
        _STEP.findall(path)
        for path, digest in new.fields.items()
        if _is_within(path, argument)
        and digest != old.fields.get(path, digest)
        and digest.startswith(BY_IDENTITY) == by_identity
    ]
    return "".join(os.path.commonprefix(changed)) or None


def _is_within(path: str, whole: str) -> bool:
    return path == whole or path.startswith((f"{whole}.", f"{whole}["))


def _made_at(signatures: Sequence[Signature], new: Signature, cause: _Cause, path: str) -> Source | None:
    """Returns the line that made this part of an argument. For a weak type, it is that of the first weak value."""
    weak = (each for each in signatures if cause is _WEAK and each.arrays.get(path, "").startswith("~"))
    lines = next(weak, new).made_at
    wholes = [whole for whole in lines if _is_within(path, whole)]
    return lines[max(wholes, key=len)] if wholes else None


def _cause(function: Function, new: Signature, earlier: list[Signature]) -> tuple[_Cause, str] | None:
    """Returns why `new` was compiled and the name of any argument at fault, or None if the user asked for it."""
    alike = [each for each in earlier if each.arrays == new.arrays]
    old = next((each for each in reversed(alike) if each.module == new.module), (alike or earlier)[-1])
    if new.new_function and function.jitted_by not in (*_LOOPS, "pmap", "shard_map"):
        if function.are_objects_reused:
            return None
        return _FUNCTION if new.module == old.module else _CLOSURE, ""
    if function.jitted_by == "shard_map":
        return _SHARD_MAP, ""
    if name := _changed(new.arrays, old.arrays):
        return _of_type(old.arrays.get(name), new.arrays.get(name)), name
    if new.new_function and function.jitted_by in _LOOPS:
        return _LOOP if new.module == old.module else _LOOP._replace(least=4, is_waste=False), ""
    if new.new_function:
        return _FUNCTION if new.module == old.module else _CLOSURE, ""
    if name := _changed(new.statics, old.statics):
        return _VALUE, _changed_field(new, old, name) or name
    if name := _changed(new.structures, old.structures):
        field = _changed_field(new, old, name)
        return (_VALUE, field) if field and new.arrays.keys() == old.arrays.keys() else (_STRUCTURE, name)
    if name := _changed(new.placements, old.placements):
        return _of_placement(old.placements.get(name, Placement()), new.placements.get(name, Placement())), name
    if all(each.options != new.options for each in alike):
        return None
    if new.by_identity:
        return _IDENTITY, new.by_identity[0]
    for name in new.structures:
        if field := _changed_field(new, old, name, by_identity=True):
            return _FIELD, field
    if not new.module:
        return _UNSEEN, ""
    return _CACHE if new.module == old.module else _CONTEXT, ""


def _of_type(before: str | None, after: str | None) -> _Cause:
    if not before or not after:
        return _STRUCTURE
    if before.partition("[")[2] != after.partition("[")[2]:
        return _SHAPE
    return _WEAK if before.lstrip("~") == after.lstrip("~") else _DTYPE


def _of_placement(before: Placement, after: Placement) -> _Cause:
    if not before.sharding or not after.sharding:
        return _COMMITTED
    return _SHARDING if before.sharding != after.sharding else _LAYOUT


def _library_fix(function: Function) -> str:
    where = f", which you call at {function.source}" if function.source else ""
    return (
        f"It is compiled by {function.library}{where}. Give that call the same functions, objects and shapes each "
        "time, or move it into a function of your own under jax.jit."
    )


def recompile_finding(function: Function) -> Finding | None:
    signatures = function.signatures
    repeats: dict[tuple[_Cause, str], list[Signature]] = defaultdict(list)
    for k, new in enumerate(signatures):
        if k and (found := _cause(function, new, signatures[:k])):
            repeats[found].append(new)
    spent = function.trace_seconds + function.lower_seconds + function.compile_seconds
    lost = spent * (1 - 1 / max(function.compilations, 1))
    is_out_of_reach = function.library or (function.source is None and function.calls)
    if is_out_of_reach and lost < policy.COSTLY_COMPILE_SECONDS:
        return None
    for (cause, name), own in sorted(repeats.items(), key=lambda item: -len(item[1])):
        seconds = sum(each.seconds for each in own)
        if len(own) + 1 >= cause.least or (cause.is_waste and seconds > policy.LEAST_SAVING_SECONDS):
            made_at = _made_at(signatures, own[0], cause, name)
            what = cause.what.format(re.sub(r"[`\s]+", " ", name)) + (f". It is made at {made_at}" if made_at else "")
            count, how_often = function.compilations, f"{function.compilations} times"
            if len(own) + 1 < len(signatures) == count:  # the others have another cause, which may be a good one
                count, lost = len(own) + 1, seconds
                how_often = f"{'once' if len(own) == 1 else f'{len(own)} times'} more than it had to"
            return Finding(
                "recompile",
                function,
                made_at if made_at and cause is _WEAK else function.source,
                f"compiled {how_often}, losing {lost:.2f} s: {what}",
                seconds_lost=lost,
                weight=lost,
                count=count,
                cause=what,
                fix=_library_fix(function) if function.library else cause.fix,
                is_slight=cause in _MAY_BE_MEANT
                and count < policy.MANY_COMPILATIONS
                and lost < policy.COSTLY_COMPILE_SECONDS,
            )
    return None
