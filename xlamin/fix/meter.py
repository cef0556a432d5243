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
from typing import Any, NamedTuple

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


class _Sample(NamedTuple):
    """The files of one call of the reference."""

    inputs: Path
    outputs: Path


class Meter:
    """It sees the calls that a capture sees."""

    def __init__(self, instructions: Instructions, index: Path) -> None:
        self.instructions, self.rehearsal, self.clock = instructions, Rehearsal(), Clock(instructions.capture_seconds)
        self._index, self._process = index, os.getpid()
        self._lock, self._thread = threading.RLock(), threading.local()
        self._known: weakref.WeakKeyDictionary[Any, Calls | None] = weakref.WeakKeyDictionary()
        self._signatures, self._numbers = Counter[str](), Counter[str]()  # by function
        self._own_times: dict[int, list[float]] = defaultdict(list)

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
        if (calls := self._calls_like(call, lowering)) is None:
            with self.clock.running(call.name):
                outputs = call.execute(call.arrays or ()) if call.execute else ()
            self.clock.saw_again(0.0)
            return outputs
        is_unjitted = self.instructions.without_jit and calls.function == self.instructions.function
        if call.compile and not is_unjitted:
            self._compile(call, lowering, calls)
        if call.execute is None:
            return ()
        execute: Execute = (lambda _: _without_jit(call)) if is_unjitted else call.execute
        arrays, is_early = jax.block_until_ready(call.arrays or ()), calls.count < _COMPARED_CALLS
        sample = self._sample(calls, is_early)
        if sample and self.instructions.is_reference:
            results.save(sample.inputs, arrays)
        # A call with effects, such as a callback that writes a file, is made only as often as the script makes it.
        is_repeated = not call.jaxpr.effects and not is_unjitted
        if is_repeated and (sample or not calls.count):
            self._repeat(calls, sample, execute, arrays)
        start = time.perf_counter()
        with self.clock.running(calls.function):
            outputs = jax.block_until_ready(execute(arrays))
        seconds = time.perf_counter() - start
        if not is_repeated:
            self._take(calls, sample, outputs, seconds)
        calls.count += 1
        if is_early or sample:
            self.clock.saw_new()
            self.save()
        else:
            self.clock.saw_again(seconds)
        return outputs

    def _calls_like(self, call: Call, lowering: Any) -> Calls | None:
        """Their key is of name and order of appearance, as a patch moves lines. None past the limits."""
        with self._lock:
            if lowering not in self._known:
                name, self._known[lowering] = identify(call)[0].name, None
                self._signatures[name] += 1
                if self._signatures[name] <= _MOST_SIGNATURES and len(self._signatures) <= limits.FUNCTIONS:
                    calls = self._known[lowering] = Calls(name, bool(call.route))
                    self.rehearsal.calls[f"{name} {self._signatures[name]}"] = calls
            return self._known[lowering]

    def _sample(self, calls: Calls, is_early: bool) -> _Sample | None:
        """The reference keeps the first calls of each signature. The others find them by their number in the script."""
        with self._lock:
            self._numbers[calls.function] += 1
            stem = f"{hashlib.sha256(calls.function.encode()).hexdigest()[:16]}-{self._numbers[calls.function]}"
        sample = _Sample(self._index.with_name(f"{stem}-in.npz"), self._index.with_name(f"{stem}-out.npz"))
        is_kept = is_early if self.instructions.is_reference else sample.outputs.exists()
        return sample if is_kept else None

    def _compile(self, call: Call, lowering: Any, calls: Calls) -> None:
        assert call.compile
        start = time.perf_counter()
        with self.clock.compiling(calls.function):
            call.compile(lowering)
        if not calls.compile_seconds:
            calls.compile_seconds, calls.bytes = time.perf_counter() - start, _held_bytes(lowering)

    def _repeat(self, calls: Calls, sample: _Sample | None, execute: Execute, arrays: Sequence[Any]) -> None:
        """Each run gets the reference's inputs, whatever was left unseeded and however rounding has grown."""
        is_reference = self.instructions.is_reference
        given = _copied(results.restored(sample.inputs, arrays) if sample and not is_reference else arrays)
        with self.clock.running(calls.function):
            self._compare(calls, sample, jax.block_until_ready(execute(given)))
        donates = any(each.is_deleted() for each in given if isinstance(each, jax.Array))
        del given
        if not calls.count:
            calls.seconds = _median_seconds(execute, arrays, donates)

    def _take(self, calls: Calls, sample: _Sample | None, outputs: Sequence[Any], seconds: float) -> None:
        """The script's own call, where there is no other."""
        if len(times := self._own_times[id(calls)]) < _TIMED_CALLS:
            times.append(seconds)
            calls.seconds = statistics.median(times)
        self._compare(calls, sample, outputs)

    def _compare(self, calls: Calls, sample: _Sample | None, outputs: Sequence[Any]) -> None:
        if sample is None:
            return
        if self.instructions.is_reference:
            results.save(sample.outputs, outputs)
            calls.compared += 1
        elif (share := results.differing(sample.outputs, outputs)) is not None:
            calls.differing, calls.compared = max(calls.differing, share), calls.compared + 1
        elif not calls.is_transformed:  # an edit may rightly change what a forward pass keeps for the backward
            calls.differing = 1.0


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
