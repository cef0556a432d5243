"""Keeps the account of each call, and stores its Program before it runs: the call may never return."""

import hashlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import jax
from msgspec.structs import replace

from xlamin import compat, limits, storage
from xlamin.capture import hooks
from xlamin.capture.arguments import Carried, Trait, is_cheap_to_read, traits
from xlamin.capture.clock import Clock
from xlamin.capture.hooks import Call
from xlamin.capture.origins import identify
from xlamin.capture.recording import CaptureFolder, Function, Recording, Replaced, Signature, Variant
from xlamin.capture.signatures import arguments_of, describe
from xlamin.capture.stacks import Place, calling_place
from xlamin.capture.variants import store_variant
from xlamin.errors import XlaminError
from xlamin.program.comparison import Setup

_MOST_SIGNATURES = 20
_LOWER_FOR = "XLAMIN_LOWER_FOR"  # a platform other than the one that the script runs on


@dataclass
class _Stored:
    """A module, and the data that it was last stored with."""

    variant: Variant
    traits: set[Trait] | None  # None if there was no data
    positions: list[int]  # of main's parameters among the call's arrays
    weighed: set[int] = field(default_factory=set)  # the positions that were seen to be replaced
    places: set[Place | None] = field(default_factory=set)  # the lines that it was called from
    calls: int = 0


@dataclass
class _Tracked:
    function: Function
    last_called: float = 0.0
    made_at: float = 0.0  # of its newest jit
    python_function: Callable[[], object] = lambda: None  # a weak reference
    stored: dict[tuple[str, str], _Stored] = field(default_factory=dict)  # by module and compiler options
    modules: weakref.WeakKeyDictionary[Any, str] = field(default_factory=weakref.WeakKeyDictionary)  # by jaxpr
    carried: Carried = field(default_factory=Carried)


@dataclass
class _Lowered:
    tracked: _Tracked
    signature: Signature
    is_compiled: bool = False


class _Events(threading.local):
    """What JAX has reported on this thread."""

    lower_seconds = 0.0
    compile_seconds = 0.0
    compilations = 0

    def add(self, event: str, seconds: float, **_: object) -> None:
        if event.endswith(compat.LOWER_EVENT):
            self.lower_seconds += seconds
        elif event.endswith(compat.COMPILE_EVENT):
            self.compile_seconds += seconds
            self.compilations += 1


class Recorder:
    def __init__(self, folder: CaptureFolder, recording: Recording, clock: Clock | None = None) -> None:
        self.folder, self.recording = folder, recording
        self.clock = clock or Clock(float("inf"))
        self.lock = threading.RLock()  # held for the account, and never while XLA compiles or runs
        self._events = _Events()
        self._process = os.getpid()
        self._tracked: dict[object, list[_Tracked]] = {}
        self._lowered: weakref.WeakKeyDictionary[Any, _Lowered] = weakref.WeakKeyDictionary()
        self._marked: weakref.WeakSet[Any] = weakref.WeakSet()

    def install(self) -> None:
        jax.monitoring.register_event_duration_secs_listener(self._events.add)
        hooks.Hooks(self).install()

    def record_without_running(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], name: str | None
    ) -> None:
        """For a function that may have been jitted before any recorder was there."""
        call = hooks.call_of(function, args, kwargs)
        lowering = self._lower(call)
        named, _ = identify(call)
        named.name = name or named.name
        self.recording.functions.append(named)
        lowered = self._new_lowering(call, lowering, _Tracked(named))
        if stored := self._stored(call, lowering, lowered):
            named.calls = stored.variant.calls = 1
        self.flush()

    def function_of(self, call: Call) -> Function | None:
        """For a call that has been through `call`."""
        lowered = self._lowered.get(self._lower(call))
        return lowered.tracked.function if lowered else None

    def miss(self, why: str) -> None:
        with self.lock:
            if why not in self.recording.missed:
                self.recording.missed.append(why)

    def call(self, call: Call) -> Sequence[Any]:
        """Every call of the user's comes through here. Only what JAX would have raised is raised."""
        if os.getpid() != self._process:  # a fork of the script, which must not write over this recording
            return _execute(call)
        events, start = self._events, time.perf_counter()
        before = events.lower_seconds, events.compile_seconds, events.compilations
        lowering = lowered = stored = None
        with self._guarded(call):
            lowering = self._lower(call)
            jax.block_until_ready(call.arrays)  # not under the lock: a callback that they wait for may need it
            with self.lock:
                lowered = self._lowered.get(lowering) or self._enter(call, lowering)
                stored = lowered and self._stored(call, lowering, lowered)
        if lowering and call.compile:
            with self.clock.compiling(call.name):
                call.compile(lowering)
        started_running, compiled_first = time.perf_counter(), events.compile_seconds
        with self.clock.running(lowered.tracked.function.name if lowered else call.name):
            outputs = jax.block_until_ready(_execute(call))
        end = time.perf_counter()
        running = max(0.0, end - started_running - (events.compile_seconds - compiled_first))
        lowering_seconds, compiling = events.lower_seconds - before[0], events.compile_seconds - before[1]
        has_compiled = events.compilations > before[2]
        with self._guarded(call), self.lock:
            if lowered:
                self._count_compilation(call, lowered, has_compiled, lowering_seconds, compiling)
                self._count_call(call, lowered.tracked, stored, outputs, compiling, running)
            is_free = lowered and lowered.tracked.function.compilations <= _MOST_SIGNATURES
            if stored and stored.variant.calls <= 1:
                self.clock.saw_new()
            elif not (has_compiled and is_free):  # a loop that compiles for ever must be stopped too
                self.clock.saw_again(end - start)
        return outputs

    @contextmanager
    def _guarded(self, call: Call) -> Iterator[None]:
        """An error in here would surface at the user's line. If the fault is theirs, JAX raises it again itself."""
        try:
            yield
        except OSError as error:
            self.recording.error = f"Cannot store the inputs of {call.name}: {error.strerror}. Free some space."
        except Exception as error:
            self.miss(f"xlamin could not record {call.name} ({error!r:.200}). Try it as an IR file, from .as_text().")

    def _lower(self, call: Call, platforms: tuple[str, ...] | None = None) -> Any:
        with self.lock:
            if call.jaxpr not in self._marked:
                self._marked.add(call.jaxpr)
                compat.mark_stages(call)
        with hooks.whole_call_stacks():
            return call.lower(platforms)

    def _enter(self, call: Call, lowering: Any) -> _Lowered | None:
        function, key = identify(call)
        # A jit that is made after another was last used takes its place. Those that exist side by side, such as the
        # closures from one factory, are different functions.
        known = self._tracked.setdefault(key, [])
        same = (each for each in known if each.python_function() is call.function)
        earlier = (each for each in reversed(known) if each.last_called < call.jit.made_at)
        tracked = next(same, None) or next(earlier, None)
        if tracked is None:
            if len(self.recording.functions) >= limits.FUNCTIONS:
                self.miss(f"Only the first {limits.FUNCTIONS} functions were recorded. Run a part of the script.")
                return None
            known.append(tracked := _Tracked(function))
            self.recording.functions.append(function)
        self._lowered[lowering] = lowered = self._new_lowering(call, lowering, tracked)
        return lowered

    def _new_lowering(self, call: Call, lowering: Any, tracked: _Tracked) -> _Lowered:
        function, signature = tracked.function, describe(call)
        signature.module = hashlib.sha256(compat.outline(lowering.stablehlo()).encode()).hexdigest()[:16]
        if len(hooks.devices_of(lowering)) == 1:  # on one device, where the arrays lie changes nothing that is stored
            signature.module = tracked.modules.setdefault(call.jaxpr, signature.module)
        signature.new_function = function.compilations > 0 and tracked.python_function() is not call.function
        signature.seconds = call.trace_seconds
        function.trace_seconds += call.trace_seconds
        with suppress(TypeError):
            tracked.python_function = weakref.ref(call.function)
        tracked.made_at, tracked.last_called = call.jit.made_at, time.monotonic()
        _add_compilation(function, signature)  # now, as the compiler may never return
        return _Lowered(tracked, signature)

    def _count_compilation(
        self, call: Call, lowered: _Lowered, happened: bool, lowering: float, seconds: float
    ) -> None:
        """Squares the count with JAX's own events."""
        function, signature = lowered.tracked.function, lowered.signature
        function.lower_seconds += lowering
        function.compile_seconds += seconds
        if happened and lowered.is_compiled:
            signature = replace(signature, seconds=0.0, new_function=False)
            _add_compilation(function, signature)
        elif not happened and not lowered.is_compiled and call.compile and function.compilations > 1:
            function.compilations -= 1  # JAX lowered it again, and found the executable in its cache
            function.signatures[:] = [each for each in function.signatures if each is not signature]
        if happened or not lowered.is_compiled:
            signature.seconds += lowering + seconds
            signature.options = repr(call.options)
        lowered.is_compiled |= bool(call.compile or call.execute)

    def _count_call(
        self,
        call: Call,
        tracked: _Tracked,
        stored: _Stored | None,
        outputs: Sequence[Any],
        compiling: float,
        run: float,
    ) -> None:
        function, tracked.last_called = tracked.function, time.monotonic()
        if stored:
            stored.variant.compile_seconds += compiling
        if not call.execute:
            return
        for counted in (function, stored.variant) if stored else (function,):
            counted.calls += 1
            counted.run_seconds += run
        if call.jit.made_at < tracked.made_at and tracked.python_function() is not call.function:
            function.are_objects_reused = True
        tracked.carried.remember(call.arrays or (), outputs)

    def _stored(self, call: Call, lowering: Any, lowered: _Lowered) -> _Stored | None:
        """Stores the call, if its module is new or its data is unlike any before."""
        tracked, module = lowered.tracked, lowered.signature.module
        key, place = (module, repr(call.options)), calling_place()
        old = tracked.stored.get(key)
        found = None
        if call.arrays is not None and (old is None or _is_due(old, place, call.arrays)):
            found = traits(call.arrays, tracked.carried.positions(call.arrays))
        if old is None or (found is not None and (old.traits is None or found - old.traits)):
            self._store(call, lowering, tracked, key, found)
        if (stored := tracked.stored.get(key)) and call.execute and call.arrays is not None:
            stored.calls += 1
            stored.places.add(place)
            if call.arguments and call.jit.maker == "jit":
                self._add_replaced(call, stored, tracked.carried.replaced(call.arrays))
        return stored

    def _add_replaced(self, call: Call, stored: _Stored, positions: set[int]) -> None:
        new, variant = positions - stored.weighed, stored.variant
        if not new or variant.problem:
            return
        stored.weighed |= new
        owners = [each for each in arguments_of(call) if not each.is_static for _ in jax.tree.leaves(each.value)]
        known = {each.input for each in variant.replaced}
        for each in self.folder.program(variant).inputs:  # the k-th parameter of main has the id k
            position = stored.positions[each.var.id] if each.var.id < len(stored.positions) else None
            if position in new and not each.donated and not each.captured and each.var.id not in known:
                variant.replaced.append(Replaced(each.var.id, owners[position].position, owners[position].name))

    def _store(
        self, call: Call, lowering: Any, tracked: _Tracked, key: tuple[str, str], found: set[Trait] | None
    ) -> None:
        function, compile_seconds = tracked.function, 0.0
        for other, stored in list(tracked.stored.items()):  # lowered ahead of time, and now known better
            if other[0] == key[0] and not stored.calls and (other == key or not stored.variant.compile_seconds):
                compile_seconds += tracked.stored.pop(other).variant.compile_seconds
                function.variants[:] = [each for each in function.variants if each is not stored.variant]
        old = tracked.stored.get(key)
        if len(function.variants) >= limits.PROGRAMS_PER_FUNCTION:
            if old:
                old.traits = (old.traits or set()) | (found or set())
            self.miss(
                f"Only the first {limits.PROGRAMS_PER_FUNCTION} forms of {function.name} were examined. "
                "Call it first with the arguments that matter."
            )
            return
        if platform := os.environ.get(_LOWER_FOR):
            lowering = self._lower(call, (platform,))
        variant = self._variant(call, lowering)
        variant.compile_seconds = compile_seconds
        same = (
            each for each in function.variants if each.file and (each.file, each.setup) == (variant.file, variant.setup)
        )
        if (known := next(same, None)) is None:
            function.variants.append(variant)
        if old and old.traits and found:
            found |= old.traits
        tracked.stored[key] = _Stored(known or variant, found, compat.main_positions(lowering))
        self.flush()

    def _variant(self, call: Call, lowering: Any) -> Variant:
        arrays = None if call.arrays is None else compat.main_arrays(lowering, call.arrays)
        try:
            variant = store_variant(self.folder, lowering.stablehlo(), arrays, call.options, hooks.devices_of(lowering))
        except XlaminError as error:
            return Variant("", Setup(), 0, problem=str(error))
        return variant

    def flush(self) -> None:
        if os.getpid() != self._process:
            return
        with self.lock:
            storage.write_json(self.folder.index, self.recording)


def _execute(call: Call) -> Sequence[Any]:
    return call.execute(call.arrays or ()) if call.execute else ()


def _add_compilation(function: Function, signature: Signature) -> None:
    function.compilations += 1
    if len(function.signatures) < _MOST_SIGNATURES:
        function.signatures.append(signature)


def _is_due(stored: _Stored, place: Place | None, arrays: Sequence[Any]) -> bool:
    """Whether to read a call's data. Large data is read at each new line, and at calls 2, 4, 8 and so on."""
    return place not in stored.places or (stored.calls + 1).bit_count() == 1 or is_cheap_to_read(arrays)
