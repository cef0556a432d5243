"""Counts one function's compilations and calls, from JAX's own events."""

import hashlib
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec.structs import replace

from xlamin import compat
from xlamin.capture import hooks
from xlamin.capture.calls import Call
from xlamin.capture.recording import Function, Signature, Variant
from xlamin.capture.signatures import describe
from xlamin.capture.stacks import calling_place

MOST_SIGNATURES = 20


class Spent(NamedTuple):
    lowering: float = 0.0
    compiling: float = 0.0
    compilations: int = 0


class Events(threading.local):
    """Adds up the lowering and compiling that JAX has reported on this thread."""

    total = Spent()

    def add(self, event: str, seconds: float, **_: object) -> None:
        lowering, compiling, compilations = self.total
        if event.endswith(compat.LOWER_EVENT):
            self.total = Spent(lowering + seconds, compiling, compilations)
        elif event.endswith(compat.COMPILE_EVENT):
            self.total = Spent(lowering, compiling + seconds, compilations + 1)

    def since(self, earlier: Spent) -> Spent:
        return Spent._make(now - then for now, then in zip(self.total, earlier))


@dataclass
class Lowered:
    signature: Signature
    is_compiled: bool = False
    calls: int = 0  # that the recorder has watched
    variant: Variant | None = None  # of the last of those
    call_seconds: float = 0.0


class Tally:
    """Fills a Function's counts, times and signatures."""

    def __init__(self, function: Function) -> None:
        self._whole_modules: dict[str, str] = {}  # digests, by the types and static values of the arguments
        self.function = function
        self._last_used = self._newest_made = 0.0
        self._newest: Callable[[], object] = lambda: None  # a weak reference to the Python function
        self._modules: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()  # by jaxpr

    def is_of(self, call: Call) -> bool:
        return self._newest() is call.function

    def is_succeeded_by(self, call: Call) -> bool:
        """Returns whether the call's jit was made after this function was last used, and so takes its place.

        Jits that exist side by side, such as the closures from one factory, are different functions.
        """
        return self._last_used < call.jit.made_at

    def add_lowering(self, call: Call, lowering: Any) -> Lowered:
        """Records a new lowering. It counts as a compilation at once, as the compiler may never return."""
        signature = describe(call, with_lines=self.function.compilations < MOST_SIGNATURES)
        signature.module = hashlib.sha256(compat.outline(lowering.stablehlo()).encode()).hexdigest()[:16]
        if len(hooks.devices_of(lowering)) == 1:  # on one device, where the arrays lie changes nothing that is stored
            signature.module = self._modules.setdefault(call.jaxpr, signature.module)
        signature.new_function = self.function.compilations > 0 and not self.is_of(call)
        signature.seconds = call.trace_seconds
        self.function.trace_seconds += call.trace_seconds
        with suppress(TypeError):
            self._newest = weakref.ref(call.function)
        self._newest_made, self._last_used = call.jit.made_at, time.monotonic()
        self._add_compilation(signature)
        return Lowered(signature)

    def compare_constants(self, signature: Signature, lowering: Any) -> None:
        """Notes whether a jit that was made once would have run this very module too."""
        key, digest = repr((signature.arrays, signature.statics)), compat.whole_digest(lowering)
        is_same = self._whole_modules.setdefault(key, digest) == digest
        self.function.has_steady_constants = is_same and self.function.has_steady_constants is not False

    def add_call(self, call: Call, lowered: Lowered, variant: Variant | None, spent: Spent, seconds: float) -> None:
        """Records a watched call, which `spent` so long on lowering and compiling, and then ran for `seconds`."""
        self._last_used = time.monotonic()
        self._settle_compilation(call, lowered, spent)
        self.function.lower_seconds += spent.lowering
        called_at = self.function.called_at
        if len(called_at) < MOST_SIGNATURES and (place := calling_place()) and place.frame not in called_at:
            called_at.append(place.frame)
        lowered.calls += bool(call.execute)
        lowered.variant, lowered.call_seconds = variant, seconds
        for counted in (self.function, variant) if variant else (self.function,):
            counted.compile_seconds += spent.compiling
            if call.execute:
                counted.calls += 1
                counted.run_seconds += seconds
        if call.jit.made_at < self._newest_made and not self.is_of(call):
            self.function.are_objects_reused = True

    def _settle_compilation(self, call: Call, lowered: Lowered, spent: Spent) -> None:
        function, signature, was_due = self.function, lowered.signature, bool(call.compile or call.execute)
        if lowered.is_compiled:
            if not spent.compilations:
                return
            self._add_compilation(signature := replace(signature, seconds=0.0, new_function=False))
        elif was_due and not spent.compilations and function.compilations > 1:
            function.compilations -= 1  # JAX lowered it again, and found the executable in its cache
            function.signatures[:] = [each for each in function.signatures if each is not signature]
        signature.seconds += spent.lowering + spent.compiling
        signature.options = repr(call.options)
        lowered.is_compiled |= was_due

    def _add_compilation(self, signature: Signature) -> None:
        self.function.compilations += 1
        if len(self.function.signatures) < MOST_SIGNATURES:
            self.function.signatures.append(signature)
