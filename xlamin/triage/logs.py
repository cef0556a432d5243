"""Reads the output of JAX_LOG_COMPILES=1, in today's wording and in that of jax 0.4, in constant memory."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import jax.lax
import jax.numpy

from xlamin import limits
from xlamin.capture.recording import Function, Signature
from xlamin.errors import XlaminError
from xlamin.triage.findings import Row, Triage
from xlamin.triage.recompiles import recompile_finding

_COMPILING = re.compile(
    r"Compiling (\S{1,300}) (?:\(\d+\) )?(?:for )?with global shapes and types (.*?)(?:\. Argument mapping|$)"
)
_FINISHED = re.compile(
    r"Finished (XLA compilation of|tracing(?: \+ transforming)?) (\S{1,300}) (?:for \w+ )?"
    r"in (\d+(?:\.\d+)?(?:e-?\d+)?) sec"
)
_ARRAY = re.compile(r"(~?)(\w+(?:<\w+>)?\[[\d,]*\])(, weak_type=True)?")
_MOST_NAMES, _MOST_SIGNATURES, _MOST_ARGUMENTS = 5000, 20, 200


def _lines(path: Path) -> Iterator[str]:
    limits.refuse_over(path.stat().st_size, limits.LOG_BYTES, "bytes in a log", "Give its first part.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from iter(partial(file.readline, limits.LOG_LINE_CHARACTERS), "")


def _is_jaxs_own(name: str) -> bool:
    """Eager jnp calls compile once a shape, under names such as `multiply` and `_where`."""
    bare = name.lstrip("_")
    return (
        hasattr(jax.numpy, bare) or hasattr(jax.lax, bare) or hasattr(jax.lax, f"{bare}_p") or hasattr(jax.random, bare)
    )


def read_log(path: Path) -> Triage:
    functions: dict[str, Function] = {}

    def function(logged: str) -> Function:
        name = re.sub(r"^p?jit\((.*)\)$", r"\1", logged)
        unseen = Function(name, None)
        return functions.setdefault(name, unseen) if len(functions) < _MOST_NAMES else functions.get(name, unseen)

    for line in _lines(path):
        if "Compiling " in line and (match := _COMPILING.search(line)):
            compiled = function(match[1])
            compiled.compilations += 1
            if compiled.compilations <= _MOST_SIGNATURES:
                arrays = enumerate(_ARRAY.findall(match[2])[:_MOST_ARGUMENTS])
                types = {f"argument {k}": "~" * bool(tilde or weak) + type for k, (tilde, type, weak) in arrays}
                compiled.signatures.append(Signature(0.0, types))
        elif "Finished " in line and (match := _FINISHED.search(line)):
            if match[1].startswith("XLA"):
                function(match[2]).compile_seconds += float(match[3])
            else:
                function(match[2]).trace_seconds += float(match[3])
    compiled_functions = sorted((f for f in functions.values() if f.compilations), key=lambda f: -f.compile_seconds)
    if not compiled_functions:
        raise XlaminError(
            f"{path} holds no compilation. Give a script, or its UTF-8 output under JAX_LOG_COMPILES=1 with 2>&1."
        )
    rows = [Row(f.name, None, None, f.compilations, f.trace_seconds, f.compile_seconds) for f in compiled_functions]
    found = filter(None, map(recompile_finding, compiled_functions))
    findings = [each for each in found if not _is_jaxs_own(each.function) or each.seconds_lost > 1]
    return Triage(rows, sorted(findings, key=lambda each: each.rank()))
