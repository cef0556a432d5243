"""Watches what the script has JAX do beside its jitted calls: compiling ops, host callbacks, and reads of results.

Like `hooks`, this file knows private JAX.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import jax
from jax._src import array, callback, source_info_util, traceback_util

from xlamin import compat
from xlamin.capture.fast_path import FastPath
from xlamin.capture.stacks import Place, calling_place, is_users_code

traceback_util.register_exclusion(__file__)
source_info_util.register_exclusion(__file__)


class SideHooks:
    def __init__(self, fast_path: FastPath) -> None:
        self._fast_path = fast_path
        self.compilations: Counter[str] = Counter()  # by the name of what was compiled
        self.reads: Counter[Place | None] = Counter()  # of a value on the host, the first after each jitted call
        self._callbacks: dict[Place | None, list[float]] = defaultdict(lambda: [0.0, 0])

    def install(self) -> None:
        jax.monitoring.register_event_duration_secs_listener(self._on_event)
        emit, read = callback.emit_python_callback, array.ArrayImpl._value.fget
        callback.emit_python_callback = lambda context, function, *args, **kwargs: emit(
            context, self._timed(function), *args, **kwargs
        )
        array.ArrayImpl._value = property(lambda value: self.on_read(read, value))

    def take_callbacks(self) -> dict[Place | None, list[float]]:
        """Returns the seconds and the calls of each host callback since this was last asked."""
        taken, self._callbacks = self._callbacks, defaultdict(lambda: [0.0, 0])
        return taken

    def on_read(self, read: Callable[[Any], Any], value: Any) -> Any:
        if self._fast_path.is_after_call:
            self._fast_path.is_after_call = False
            self.reads[calling_place()] += 1
        return read(value)

    def run_callback(self, place: Place | None, function: Callable[..., Any], args: Any) -> Any:
        start = time.perf_counter()
        try:
            return function(*args)
        finally:
            cost = self._callbacks[place]
            cost[0] += time.perf_counter() - start
            cost[1] += 1

    def _timed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        traceback = source_info_util.current().traceback
        frames = zip(*traceback.raw_frames()) if traceback else ()
        place = next((Place(code, offset) for code, offset in frames if is_users_code(code)), None)
        return lambda *args: self.run_callback(place, function, args)

    def _on_event(self, event: str, seconds: float, fun_name: object = "", **_: object) -> None:
        if event.endswith(compat.COMPILE_EVENT) and not self._fast_path.is_in_call:
            self.compilations[str(fun_name)] += 1
