"""Why a function compiled again. The cause is in the user's code, so the result is a fix and no draft."""

import re
from collections import Counter

from xlamin.capture.recording import Function, Signature
from xlamin.triage.findings import Finding

# Each kind of cause: the compilations from which it counts as a fault, what it is, and the fix.
_CAUSES = {
    "function": (
        2,
        "a new function object each time",
        "Define and jit it once, outside the loop or the enclosing function, and pass what changes as arguments.",
    ),
    "identity": (
        2,
        "the static argument `{}` is a new object each time, and never compares equal",
        "Make its class a frozen dataclass, or give it __eq__ and __hash__, or create it once and reuse it.",
    ),
    "value": (
        4,
        "the static argument `{}` keeps changing",
        "Make it an ordinary argument, or limit it to a few values.",
    ),
    "shape": (4, "the shape of `{}` keeps changing", "Pad it to one size, or to a few, and mask the padding."),
    "dtype": (3, "the dtype of `{}` changes", "Convert it to one dtype before the call."),
    "weak": (
        2,
        "`{}` changes between a weak type (a Python number) and an array",
        "Give it a dtype from the first call on, as in jnp.asarray(x, jnp.float32).",
    ),
    "structure": (4, "the structure of the arguments changes at `{}`", "Keep the same keys and lengths in every call."),
    "unseen": (
        3,
        "the same signature compiled again: a new function object each time, "
        "or a static argument that changes or never compares equal",
        "Jit it once, outside the loop. "
        "To see which it is, run xlamin check on the script, or set JAX_EXPLAIN_CACHE_MISSES=1.",
    ),
}
_LEAST_LIBRARY_SECONDS = 1.0


def _cause(new: Signature, earlier: list[Signature]) -> tuple[str, str]:
    """The kind, and the argument's name."""
    old = next((each for each in reversed(earlier) if each.arrays == new.arrays), earlier[-1])
    if new.new_function:
        return "function", ""
    if changed := [name for name in new.arrays | old.arrays if new.arrays.get(name) != old.arrays.get(name)]:
        before, after = old.arrays.get(changed[0]), new.arrays.get(changed[0])
        if not before or not after:
            return "structure", changed[0]
        if before.partition("[")[2] != after.partition("[")[2]:
            return "shape", changed[0]
        return "weak" if before.lstrip("~") == after.lstrip("~") else "dtype", changed[0]
    different = [name for name in new.statics if new.statics[name] != old.statics.get(name)]
    if different:
        return "value", different[0]
    return ("identity", new.by_identity[0]) if new.by_identity else ("unseen", "")


def recompile_finding(function: Function) -> Finding | None:
    signatures = function.signatures
    causes = Counter(_cause(new, signatures[:k]) for k, new in enumerate(signatures) if k)
    lost = (function.trace_seconds + function.compile_seconds) * (1 - 1 / max(function.compilations, 1))
    if function.source is None and lost < _LEAST_LIBRARY_SECONDS and function.calls:
        return None
    for (kind, name), times in causes.most_common():
        least, cause, fix = _CAUSES[kind]
        if times + 1 >= least:
            cause = cause.format(re.sub(r"[`\s]+", " ", name))
            summary = f"compiled {function.compilations} times, losing {lost:.2f} s: {cause}"
            return Finding(
                "recompile",
                function.name,
                function.source,
                summary,
                lost,
                lost,
                None,
                function.compilations,
                cause,
                fix,
            )
    return None
