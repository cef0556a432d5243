"""Within a rehearsal: times each jitted function as the script has it, and stores or compares its results."""

import hashlib
import os
import statistics
import threading
import time
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import jaxpr_as_fun

from xlamin import limits, storage
from xlamin.capture.clock import Clock
from xlamin.capture.hooks import Call, Hooks
from xlamin.capture.origins import identify
from xlamin.fix import results
from xlamin.fix.instructions import Instructions
from xlamin.fix.rehearsal import Calls, Rehearsal

_COMPARED_CALLS = 2  # the first is often a warm-up, on zeros
_TIMED_CALLS, _TIMED_SECONDS = 9, 0.6  # whichever comes first
_MOST_SIGNATURES = 2 * limits.PROGRAMS_PER_FUNCTION  # a gradient has two

Execute = Callable[[Sequence[Any]], Sequence[Any]]


class Meter:
    """It sees the calls that a capture sees."""

    def __init__(self, instructions: Instructions, index: Path) -> None:
        self.instructions, self.rehearsal, self.clock = instructions, Rehearsal(), Clock(instructions.capture_seconds)
        self._index, self._process = index, os.getpid()
        self._lock, self._thread = threading.RLock(), threading.local()
        self._keys: weakref.WeakKeyDictionary[Any, str | None] = weakref.WeakKeyDictionary()
        self._signatures = Counter[str]()
        self._own_times: dict[str, list[float]] = defaultdict(list)

    def install(self) -> None:
        Hooks(self).install()

    def miss(self, why: str) -> None:
        """The capture has said so already."""

    def call(self, call: Call) -> Sequence[Any]:
        if os.getpid() != self._process or getattr(self._thread, "is_busy", False):
            return call.execute(call.arrays or ()) if call.execute else ()
        self._thread.is_busy = True
        try:
            return self._measured(call)
        finally:
            self._thread.is_busy = False

    def save(self) -> None:
        if os.getpid() == self._process:
            with self._lock:
                storage.write_json(self._index, self.rehearsal)

    def _measured(self, call: Call) -> Sequence[Any]:
        lowering = call.lower(None)
        key, name = self._key(call, lowering)
        calls = self.rehearsal.calls[key] if key else Calls(name, count=_COMPARED_CALLS)
        is_unjitted = self.instructions.without_jit and name == self.instructions.function
        if call.compile and not is_unjitted:
            self._compile(call, lowering, calls)
        if call.execute is None:
            return ()
        execute: Execute = (lambda _: _without_jit(call)) if is_unjitted else call.execute
        arrays, is_early = jax.block_until_ready(call.arrays or ()), calls.count < _COMPARED_CALLS
        # A call with effects, such as a callback that writes a file, is made only as often as the script makes it.
        is_repeated = not call.jaxpr.effects and not is_unjitted
        if key and is_early:
            self._before_the_scripts_call(key, execute if is_repeated else None, arrays)
        start = time.perf_counter()
        with self.clock.running(name):
            outputs = jax.block_until_ready(execute(arrays))
        seconds = time.perf_counter() - start
        if key and not is_repeated:
            self._take_the_scripts_call(key, outputs, seconds)
        calls.count += 1
        if is_early:
            self.clock.saw_new()
            self.save()
        else:
            self.clock.saw_again(seconds)
        return outputs

    def _key(self, call: Call, lowering: Any) -> tuple[str | None, str]:
        """By name and order of appearance, as a patch moves lines; None past the limits. Then the name."""
        with self._lock:
            if key := self._keys.get(lowering):
                return key, self.rehearsal.calls[key].function
            name = identify(call)[0].name
            self._signatures[name] += lowering not in self._keys
            if self._signatures[name] <= _MOST_SIGNATURES and len(self._signatures) <= limits.FUNCTIONS:
                key = f"{hashlib.sha256(name.encode()).hexdigest()[:16]}-{self._signatures[name]}"
                self.rehearsal.calls[key] = Calls(name, bool(call.route))
            self._keys[lowering] = key
            return key, name

    def _compile(self, call: Call, lowering: Any, calls: Calls) -> None:
        assert call.compile
        start = time.perf_counter()
        with self.clock.compiling(calls.function):
            call.compile(lowering)
        if not calls.compile_seconds:
            calls.compile_seconds, calls.bytes = time.perf_counter() - start, _held_bytes(lowering)

    def _before_the_scripts_call(self, key: str, execute: Execute | None, arrays: Sequence[Any]) -> None:
        """Each run gets the reference's inputs, whatever was left unseeded and however rounding has grown."""
        calls, path = self.rehearsal.calls[key], self._path(key, "inputs")
        if self.instructions.is_reference:
            results.save(path, arrays)
        if execute is None:
            return
        given = _copied(results.restored(path, arrays) if path.exists() else arrays)
        with self.clock.running(calls.function):
            self._compare(key, jax.block_until_ready(execute(given)))
        donates = any(each.is_deleted() for each in given if isinstance(each, jax.Array))
        del given
        if not calls.count:
            calls.seconds = _median_seconds(execute, arrays, donates)

    def _take_the_scripts_call(self, key: str, outputs: Sequence[Any], seconds: float) -> None:
        calls, times = self.rehearsal.calls[key], self._own_times[key]
        if len(times) < _TIMED_CALLS:
            times.append(seconds)
            calls.seconds = statistics.median(times)
        if calls.count < _COMPARED_CALLS:
            self._compare(key, outputs)

    def _compare(self, key: str, outputs: Sequence[Any]) -> None:
        calls, path = self.rehearsal.calls[key], self._path(key, "outputs")
        if self.instructions.is_reference:
            results.save(path, outputs)
            calls.compared += 1
        elif path.exists():
            if (share := results.differing(path, outputs)) is not None:
                calls.differing, calls.compared = max(calls.differing, share), calls.compared + 1
            elif not calls.is_transformed:  # an edit may rightly change what a forward pass keeps for the backward
                calls.differing = 1.0

    def _path(self, key: str, what: str) -> Path:
        return self._index.with_name(f"{key}-{self.rehearsal.calls[key].count}-{what}.npz")


def _without_jit(call: Call) -> Sequence[Any]:
    with jax.disable_jit():
        if call.arguments is None or call.jit.maker != "jit":
            return jaxpr_as_fun(call.jaxpr)(*call.arrays or ())
        as_jit_does = lambda leaf: jnp.asarray(leaf) if isinstance(leaf, np.ndarray) else leaf  # noqa: E731
        args, kwargs = jax.tree.map(as_jit_does, (call.arguments.args, call.arguments.kwargs))
        leaves = jax.tree.leaves(call.function(*args, **kwargs))
        return [leaf if isinstance(leaf, jax.Array) else jnp.asarray(leaf) for leaf in leaves]


def _copied(arrays: Sequence[Any]) -> Sequence[Any]:
    return jax.block_until_ready([each.copy() if isinstance(each, jax.Array) else each for each in arrays])


def _median_seconds(execute: Execute, arrays: Sequence[Any], donates: bool) -> float:
    times, deadline = list[float](), time.perf_counter() + _TIMED_SECONDS
    while not times or (len(times) < _TIMED_CALLS and time.perf_counter() < deadline):
        given = _copied(arrays) if donates else arrays
        start = time.perf_counter()
        outputs = jax.block_until_ready(execute(given))
        times.append(time.perf_counter() - start)
        del outputs, given  # freed outside the clock
    return statistics.median(times)


def _held_bytes(lowering: Any) -> int:
    if (memory := lowering.compile().memory_analysis()) is None:
        return 0
    held = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    return held - memory.alias_size_in_bytes
