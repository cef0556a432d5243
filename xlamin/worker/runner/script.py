"""Loads a lifted script, and calls and times its sides."""

import ctypes
import dis
import gc
import math
import os
import resource
import statistics
import time
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

from xlamin import compat

namespace: dict[str, Any] = {}
outputs: dict[str, Any] = {}
_compiles: list[float] = []
_stages: dict[object, Any] = {}
_LIBC = ctypes.CDLL(None)
_LONG_CALL_SECONDS = 0.3  # beside which the state of the heap and the caches no longer matters


def _on_event(event: str, seconds: float, **_: object) -> None:
    if event.endswith(compat.COMPILE_EVENT):
        _compiles.append(seconds)
        os.write(2, b"xlamin: compiled\n")  # tells a crash in running from one in compiling


jax.monitoring.register_event_duration_secs_listener(_on_event)


def ready() -> None:
    """Answers once jax is imported. No backend has started, so a script can still set its flags."""


def load(source: str, path: str = "repro.py", reuse_stages: bool = False, keep_suspect: bool = False) -> bool:
    """Gives whether the script has a `fast` side. With `keep_suspect`, the last script's compiled `slow` stays."""
    kept = {"slow": namespace["slow"]} if keep_suspect and "slow" in namespace else {}
    outputs.clear()
    namespace.clear()
    gc.collect(0)
    namespace.update(__name__="repro", __file__=path)
    exec(compile(source, "repro.py", "exec"), namespace)
    if reuse_stages:
        _reuse_stages()
    namespace.update(kept)
    namespace["inputs"] = jax.block_until_ready(namespace["make_inputs"]())
    return namespace.get("fast") is not None


def _reuse_stages() -> None:
    """Swaps each jitted helper for an earlier one with the same code, whose compilations jax still holds."""
    own = {name: value for name, value in namespace.items() if name not in ("jax", "jnp", "lax", "np")}

    def key(item: Any) -> object:
        if isinstance(item, types.CodeType):
            loaded = (each.argval for each in dis.get_instructions(item) if each.opname == "LOAD_GLOBAL")
            helpers = tuple(key(own[name]) for name in loaded if name in own)
            return item.co_code, item.co_argcount, item.co_names, helpers, tuple(map(key, item.co_consts))
        function = getattr(item, "__wrapped__", item)
        if isinstance(function, types.FunctionType):
            return object() if function.__closure__ or function.__globals__ is not namespace else key(function.__code__)
        return object() if callable(item) else repr(item)

    for name, value in own.items():
        if name not in ("slow", "fast") and hasattr(value, "lower") and hasattr(value, "__wrapped__"):
            namespace[name] = _stages.setdefault(key(value), value)


def call(side: str) -> Any:
    return jax.block_until_ready(namespace[side](*namespace["inputs"]))


def warm_compiler() -> None:
    jax.block_until_ready(jax.jit(lambda x: x + 1)(1.0))


def first_call(side: str, keep: bool = True) -> float:
    """Gives the seconds that XLA spent compiling."""
    _compiles.clear()
    results = call(side)
    if keep:
        outputs[side] = results
    return sum(_compiles)


@contextmanager
def counting_as_compilation() -> Iterator[None]:
    start = time.perf_counter()
    yield
    _on_event(compat.COMPILE_EVENT, time.perf_counter() - start)


def with_options(side: str, options: dict[str, Any]) -> None:
    """Adds `slow` under other compiler options as a side. It compiles in its first call."""
    namespace[side] = jax.jit(namespace["slow"].__wrapped__, compiler_options=options)


def scratch_bytes() -> int:
    """What the suspect allocates in each call besides its results."""
    analysis = namespace["slow"].lower(*namespace["inputs"]).compile().memory_analysis()
    return analysis.temp_size_in_bytes if analysis else 0


def block(side: str, seconds: float, least: int, cold: bool = False) -> tuple[float, float]:
    """The median seconds of a block of calls, and the page faults of one. The first pays for the other side's heap.

    With `cold`, glibc gives its free pages back before each call, as it does unasked in some processes.
    """

    def timed() -> float:
        if cold and hasattr(_LIBC, "malloc_trim"):
            _LIBC.malloc_trim(0)
        start = time.perf_counter()
        call(side)
        return time.perf_counter() - start

    def faults() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt

    if (first := timed()) > _LONG_CALL_SECONDS:
        return first, 0.0
    calls, before = min(200, max(least, math.ceil(seconds / first))), faults()
    return statistics.median(timed() for _ in range(calls)), (faults() - before) / calls
