"""Sees each call of a jitted function, and stores its Program before it runs: the call may never return."""

import functools
import inspect
import itertools
import linecache
import re
import sys
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from types import MethodType
from typing import Any

import jax

from xlamin import compat, limits, storage
from xlamin.capture.recording import CaptureFolder, Function, Recording, Variant
from xlamin.capture.signatures import describe, split_static
from xlamin.capture.variants import store_variant
from xlamin.errors import XlaminError
from xlamin.program.comparison import Setup
from xlamin.program.graph import Source
from xlamin.program.locations import is_users_file

_FLUSH_SECONDS = 0.25
_MOST_SIGNATURES = 20


class Jitted:
    """Stands in for the object that `jax.jit` returns."""

    def __init__(
        self, recorder: "Recorder", jitted: Any, function: Callable[..., Any], options: dict[str, Any]
    ) -> None:
        functools.update_wrapper(self, jitted, updated=())
        self.__wrapped__ = function
        self._recorder, self._jitted, self._options = recorder, jitted, options
        self._name, self._source, self._key = _identify(function)
        self._identity: object = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if compat.is_tracing():
            self._recorder.transformed[getattr(self._jitted, "__name__", self._name)] = self, itertools.count()
            return self._jitted(*args, **kwargs)
        return self._recorder.call(self, args, kwargs, lambda: self._jitted(*args, **kwargs))

    def lower(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.trace(*args, **kwargs).lower()

    def trace(self, /, *args: Any, **kwargs: Any) -> Any:
        if not compat.is_tracing():
            self._recorder.call(self, args, kwargs, None)
        return self._jitted.trace(*args, **kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_jitted"), name)

    def __reduce__(self) -> Any:
        return self._jitted.__reduce__()


def _identify(function: Any) -> tuple[str, Source | None, object]:
    """Its name, the user's line, and a key that is the same when the same line jits the same code again."""
    name = getattr(function, "__name__", None)
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    name = name or getattr(function, "__name__", type(function).__name__)
    frame: Any = sys._getframe()
    while frame and not is_users_file(frame.f_code.co_filename):
        frame = frame.f_back
    jitted_at = (frame.f_code.co_filename, frame.f_lineno) if frame else None
    code = getattr(function, "__code__", None)
    defined_at = (code.co_filename, code.co_firstlineno) if code and is_users_file(code.co_filename) else None
    if not (place := jitted_at or defined_at):
        return name, None, name
    source = Source(PurePath(place[0]).name, place[1], name, linecache.getline(*place).strip()[:200])
    return name, source, (name, defined_at, jitted_at)


class Recorder:
    def __init__(self, folder: CaptureFolder, recording: Recording) -> None:
        self.folder, self.recording = folder, recording
        self.transformed: dict[str, tuple[Jitted, Iterator[int]]] = {}
        self._jit = jax.jit
        self._functions: dict[object, Function] = {}
        self._latest: dict[object, Any] = {}
        self._seen: weakref.WeakKeyDictionary[Any, Variant | None] = weakref.WeakKeyDictionary()
        self._retraced: weakref.WeakKeyDictionary[Any, Jitted] = weakref.WeakKeyDictionary()
        self._compile_seconds, self._flushed, self._running = 0.0, 0.0, False

    def install(self) -> None:
        jax.jit = functools.wraps(self._jit)(lambda fun=None, /, **options: self.jit(fun, options))
        jax.monitoring.register_event_duration_secs_listener(self._on_event)
        compat.on_transformed_call(self._on_transformed_call)

    def jit(self, function: Callable[..., Any] | None, options: dict[str, Any]) -> Any:
        if function is None:
            return lambda decorated: self.jit(decorated, options)
        return Jitted(self, self._jit(function, **options), function, options)

    def record_without_running(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], name: str | None
    ) -> None:
        """For a function that may have been jitted before any recorder was there."""
        static = compat.jit_options(function)
        jitted = (
            self.jit(function, {}) if static is None else Jitted(self, function, vars(function)["__wrapped__"], static)
        )
        jitted._name, jitted._key = name or jitted._name, name
        self.call(jitted, args, kwargs, None)

    def _on_event(self, event: str, seconds: float, **_: object) -> None:
        self._compile_seconds += seconds * event.endswith(compat.COMPILE_EVENT)

    def _on_transformed_call(self, name: str, jaxpr: Any, args: Sequence[Any], run: Callable[[], Any]) -> Any:
        """Under grad or vmap, XLA gets a rewritten function, so that is the one to record."""
        if self._running or name not in self.transformed:
            return run()
        original, parts = self.transformed[name]
        part = next(parts)  # grad makes two: forward and backward
        if jaxpr not in self._retraced:
            rewritten = self.jit(compat.jaxpr_function(jaxpr), {})
            rewritten._name, rewritten._source, rewritten._identity = (
                original._name,
                original._source,
                original._identity,
            )
            rewritten._key = original._key, part
            self._retraced[jaxpr] = rewritten
        return self.call(self._retraced[jaxpr], args, {}, run)

    def call(self, jitted: Jitted, args: Sequence[Any], kwargs: dict[str, Any], run: Callable[[], Any] | None) -> Any:
        """Records the call, and makes it with `run`. Without `run`, the function is only being lowered."""
        too_many = jitted._key not in self._functions and len(self._functions) >= limits.FUNCTIONS
        if self._running or too_many or jax.config.jax_disable_jit:
            return run and run()
        self._running = True
        try:
            return self._timed(jitted, args, kwargs, run)
        finally:
            self._running = False

    def _timed(self, jitted: Jitted, args: Sequence[Any], kwargs: dict[str, Any], run: Callable[[], Any] | None) -> Any:
        start = time.perf_counter()
        traced = jitted._jitted.trace(*args, **kwargs)
        tracing = time.perf_counter() - start
        if jitted._key not in self._functions:
            self._functions[jitted._key] = Function(jitted._name, jitted._source)
            self.recording.functions.append(self._functions[jitted._key])
        function, is_new = self._functions[jitted._key], traced.jaxpr not in self._seen
        if is_new:
            self._seen[traced.jaxpr] = self._record(function, jitted, traced, args, kwargs)
            function.trace_seconds += tracing
        variant, before, start = self._seen[traced.jaxpr], self._compile_seconds, time.perf_counter()
        result = jax.block_until_ready(run()) if run else None
        compiling = self._compile_seconds - before
        running = 0.0 if compiling or not run else time.perf_counter() - start
        if is_new and function.compilations <= len(function.signatures):
            function.signatures[-1].seconds = tracing + compiling
        tallies: list[Function | Variant] = [function, variant] if variant else [function]
        for counted in tallies:
            counted.calls += 1
            counted.compile_seconds += compiling
            counted.run_seconds += running
        if is_new or time.monotonic() > self._flushed + _FLUSH_SECONDS:
            self.flush()
        return result

    def _record(
        self, function: Function, jitted: Jitted, traced: Any, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Variant | None:
        positional, keywords, static = split_static(jitted.__wrapped__, jitted._options, args, kwargs)
        previous, self._latest[jitted._key] = self._latest.get(jitted._key), jitted._identity
        function.compilations += 1
        known = None
        if function.compilations <= _MOST_SIGNATURES:
            is_other = previous is not None and previous != jitted._identity
            function.signatures.append(signature := describe(positional | keywords, static, new_function=is_other))
            known = signature.arrays, signature.statics
        repeated = [(each.arrays, each.statics) for each in function.signatures].count(known) > 2 if known else True
        if repeated or len(function.variants) >= limits.PROGRAMS_PER_FUNCTION:
            return None
        self.flush(saving=True)
        variant = self._variant(jitted, traced, list(positional.values()), keywords)
        variant = next((old for old in function.variants if old.file == variant.file), variant)
        if variant not in function.variants:
            function.variants.append(variant)
        self.flush()
        return variant

    def _variant(self, jitted: Jitted, traced: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Variant:
        try:
            compat.mark_stages(traced)
            with compat.whole_call_stacks():
                lowered = traced.lower()
            abstract = any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in jax.tree.leaves((args, kwargs)))
            arguments = None if abstract else compat.main_arguments(lowered, args, kwargs)
            options = jitted._options.get("compiler_options") or {}
            variant = store_variant(self.folder, lowered.compiler_ir(), arguments, options)
        except XlaminError as error:
            return Variant("", Setup(), 0, problem=str(error))
        except OSError as error:
            raise XlaminError(
                f"Cannot store the inputs of {jitted._name}: {error.strerror}. Free some space."
            ) from None
        except Exception as error:  # the script must go on; if the fault is its own, its call raises the same
            return Variant("", Setup(), 0, problem=f"It could not be lowered and read ({error!r:.200}).")
        if variant.devices > 1:
            stem = f"sharded-{re.sub(r'[^A-Za-z0-9_]', '', jitted._name)}"
            storage.write_text(self.folder.path / f"{stem}.mlir", lowered.as_text())
            storage.write_text(self.folder.path / f"{stem}.hlo", lowered.as_text("hlo"))
        return variant

    def flush(self, *, saving: bool = False) -> None:
        self.recording.saving, self._flushed = saving, time.monotonic()
        storage.write_json(self.folder.index, self.recording)
