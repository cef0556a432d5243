"""Loads a lifted script, and compiles, calls and times its sides.

A side is one way to compute the script's values: its `slow`, its `fast`, or one that was added. The last few are
remembered under keys that xlamin gives, so that each is compiled only once.
"""

import dis
import gc
import io
import math
import os
import resource
import runpy
import signal
import statistics
import sys
import time
import types
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from typing import Any

import jax

from xlamin import compat

_MOST_REMEMBERED = 10  # sides, each of which holds a copy of the captured arrays
_LONG_CALL_SECONDS = 0.3  # beside which the state of the heap and the caches no longer matters
_CACHE_FILLING_SECONDS, _PAGE_FAULT_SECONDS = 0.03, 4e-5  # twenty times what each takes
_MOST_CALLS = 200
_TICKS = 4

sides: dict[str, Any] = {}
inputs: list[Any] = []
adopted: dict[str, Any] = {}  # the outputs of a side that another worker ran
tolerances: list[float] = []  # of each output, if they are tighter than the usual one
_input_changes: list[Callable[[list[Any]], list[Any]]] = []  # at most one
_made_inputs: dict[str, list[Any]] = {}  # those of the loaded script, under their key
_remembered: dict[str, Any] = {}  # sides by their keys, the most recently used last
_stages: dict[object, Any] = {}
_donating: weakref.WeakSet[Any] = weakref.WeakSet()
_called: weakref.WeakSet[Any] = weakref.WeakSet()
_stopped: weakref.WeakSet[Any] = weakref.WeakSet()
_compiles: list[float] = []


def count_compilations() -> None:
    jax.monitoring.register_event_duration_secs_listener(_on_event)


def _on_event(event: str, seconds: float, **_: object) -> None:
    if event.endswith(compat.COMPILE_EVENT) and not sys.exc_info()[0]:  # JAX also times a compilation that raises
        _compiles.append(seconds)
        os.write(2, b"xlamin: compiled\n")  # tells a crash in running from one in compiling


def load(source: str, path: str, keys: dict[str, str], reuse: bool) -> bool:
    """Returns whether the script has a `fast` side. `keys` identify its "slow", its "fast" and its "inputs"."""
    for state in (sides, inputs, adopted, _input_changes):
        state.clear()
    if not (reuse and keys["inputs"] in _made_inputs):
        _made_inputs.clear()
        gc.collect(0)
    jax.config.update("jax_enable_x64", False)  # a script turns it on if it needs it
    namespace = _executed(source, path, reuse)
    for side in ("slow", "fast"):
        if not (reuse and recall(side, keys[side])):
            _define(side, keys[side], namespace.get(side), "donate_argnums" in source)
    set_tolerances(namespace.get("TOLERANCES", []))
    if not _made_inputs:
        _made_inputs[keys["inputs"]] = list(jax.block_until_ready(namespace["make_inputs"]()))
    inputs.extend(_made_inputs[keys["inputs"]])
    return sides["fast"] is not None


def output_as_main(path: str) -> str:
    """Runs a script as `python` would, and returns what it prints."""
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        runpy.run_path(path, run_name="__main__")
    return printed.getvalue()


def _executed(source: str, path: str, reuse: bool) -> dict[str, Any]:
    namespace = {"__name__": "repro", "__file__": path}
    exec(compile(source, "repro.py", "exec"), namespace)
    if reuse:
        _reuse_stages(namespace)
    return namespace


def _define(side: str, key: str, function: Any, may_donate: bool) -> None:
    sides[side] = function
    if function is None:
        return
    _remembered.pop(key, None)
    _remembered[key] = function
    if len(_remembered) > _MOST_REMEMBERED:
        del _remembered[next(iter(_remembered))]
    if may_donate:
        _donating.add(function)


def recall(side: str, key: str) -> bool:
    """Makes a remembered function a side, and returns whether there was one."""
    if key in _remembered:
        _define(side, key, _remembered[key], may_donate=False)
    return key in _remembered


def add(side: str, key: str, source: str, reuse: bool) -> None:
    """Takes the `fast` of another script for the same inputs as this side."""
    _define(side, key, _executed(source, "repro.py", reuse)["fast"], "donate_argnums" in source)


def add_with_options(side: str, key: str, options: dict[str, Any]) -> None:
    """Adds `slow` under other compiler options as a side."""
    slow = sides["slow"]
    given = jax.tree.leaves(slow.lower(*inputs).args_info) if slow in _donating else []
    donated = [position for position, argument in enumerate(given) if argument.donated]
    function = partial(slow.__wrapped__)  # a new one, or JAX's cache could make its compilation look free
    _define(side, key, jax.jit(function, donate_argnums=donated, compiler_options=options), bool(donated))


def rename(sources: dict[str, str]) -> None:
    """Gives each of these names to another side, all at once."""
    sides.update({name: sides[source] for name, source in sources.items()})


def set_tolerances(values: list[float]) -> None:
    tolerances[:] = values


def change_inputs(change: Callable[[list[Any]], list[Any]]) -> None:
    """Has the sides run on `change(inputs)` from here on, where the inputs are the script's own."""
    _input_changes[:] = [change]
    inputs[:] = changed(*_made_inputs.values())


def changed(made: Sequence[Any]) -> list[Any]:
    """Returns inputs that another form of the script has made, changed as the loaded ones are."""
    return _input_changes[0](list(made)) if _input_changes else list(made)


def _reuse_stages(namespace: dict[str, Any]) -> None:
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


def arguments(side: str, given: Sequence[Any] | None = None) -> Sequence[Any]:
    """Returns the inputs, or copies of them for a side that may use them up."""
    given = inputs if given is None else given
    return jax.block_until_ready(jax.tree.map(jax.numpy.copy, given)) if sides[side] in _donating else given


def call(side: str, given: Sequence[Any] | None = None) -> Any:
    results = jax.block_until_ready(sides[side](*arguments(side, given)))
    _called.add(sides[side])
    return results


def outputs(side: str) -> Any:
    """Returns a side's outputs: those adopted from another worker, or else those of a new call.

    A call's outputs are not kept between requests, because live results would pin the heap while others are timed.
    """
    return adopted[side] if side in adopted else call(side)


def build(names: list[str], longest_call: float = 0.0) -> list[str]:
    """Compiles these sides at the same time. One that is no single jit is compiled by calling it, in this thread.

    Returns those whose call was stopped, as it went on for `longest_call` seconds with nothing left to compile.
    """
    new = [name for name in names if sides[name] not in _called and sides[name] not in _stopped]
    jitted = [name for name in new if hasattr(sides[name], "lower")]
    with ThreadPoolExecutor() as pool:
        compiling = [pool.submit(sides[name].lower(*inputs).compile) for name in jitted] if len(new) > 1 else []
        for name in (name for name in new if name not in jitted):
            try:
                with _stopping_after(longest_call):
                    call(name)
            except _TooSlow:
                _stopped.add(sides[name])
        for each in compiling:
            each.result()
    return [name for name in names if sides[name] in _stopped]


class _TooSlow(BaseException):
    """Ends a call that Python drives. It is no Exception, so that nothing in JAX catches it."""


@contextmanager
def _stopping_after(seconds: float) -> Iterator[None]:
    """Raises _TooSlow in a block that goes on for so many seconds with no new compilation.

    It counts a timer's ticks and not seconds, since all those within one long compilation arrive as one.
    """
    ticks: list[int] = []

    def tick(*_: object) -> None:
        ticks.append(len(_compiles))
        if ticks.count(ticks[-1]) > _TICKS:
            raise _TooSlow

    signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, seconds / _TICKS, seconds / _TICKS)  # 0 sets no timer
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def warm_compiler() -> None:
    jax.block_until_ready(jax.jit(lambda x: x + 1)(1.0))


def warm(side: str, calls: int = 1) -> None:
    if sides[side] not in _called:
        for _ in range(calls):
            call(side)


def first_call(side: str) -> float:
    """Returns the seconds that XLA spent compiling."""
    own = arguments(side)
    _compiles.clear()
    jax.block_until_ready(sides[side](*own))
    _called.add(sides[side])
    return sum(_compiles)


@contextmanager
def counting_as_compilation() -> Iterator[None]:
    start = time.perf_counter()
    yield
    _on_event(compat.COMPILE_EVENT, time.perf_counter() - start)


def block(side: str, seconds: float, least: int) -> tuple[float, float]:
    """Returns the median seconds and page faults of a call, in a block of them.

    The first call pays for the other side's heap and caches, so it counts only if it is too long for that to matter.
    """

    def measured() -> tuple[float, int]:
        own = arguments(side)
        faults, start = resource.getrusage(resource.RUSAGE_SELF).ru_minflt, time.perf_counter()
        _results = jax.block_until_ready(sides[side](*own))  # freed after the clock
        return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults

    _compiles.clear()
    start, first = time.perf_counter(), measured()
    settling = _CACHE_FILLING_SECONDS + _PAGE_FAULT_SECONDS * first[1] if sides[side] in _called else math.inf
    _called.add(sides[side])
    if not _compiles and first[0] > min(_LONG_CALL_SECONDS, settling):
        return first
    calls = min(_MOST_CALLS, max(least, math.ceil(seconds / (time.perf_counter() - start))))
    times, faults = zip(*(measured() for _ in range(calls)))
    return statistics.median(times), statistics.median(faults)
