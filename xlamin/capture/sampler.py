"""Samples the script's main thread with pyinstrument. It starts before the script does, so it must not import jax."""

import math
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FrameType
from typing import TYPE_CHECKING, NamedTuple

from pyinstrument.low_level.stat_profile import setstatprofile

if TYPE_CHECKING:
    from xlamin.capture.repeats import Repeats

_INTERVAL_SECONDS = 0.002
# The profiler slows Python that makes many small calls. So in a loop it rests, after each stretch of so many samples.
_STRETCH, _LEAST_STEADY_SECONDS = 6, 0.3
_ENTRY_BYTES = 6  # of a function's code: a frame that is no further has only just begun
_SETTING_UP = "imports", "tracing", "compiling", "compiling ops"


class Activity(NamedTuple):
    """Says what the thread was doing, and for which line of the user's."""

    kind: str
    code: CodeType | None = None
    line: int = 0
    library: str = ""  # whose Python it was running
    repeats: "Repeats | None" = None  # of the jitted function that it was calling by the fast path


def _before_jax(frame: FrameType | None, event: str) -> Activity:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return Activity("imports" if frame else "python")


class Sampler:
    """Adds up the seconds of each activity. `classify` is given the frame and the profiler's event for a sample."""

    def __init__(self) -> None:
        self.classify: Callable[[FrameType | None, str], Activity] = _before_jax
        self.seconds: dict[Activity, float] = defaultdict(float)
        self._installed: object = None
        self._stretch: list[tuple[Activity, float]] = []  # the samples since the last rest or set-up
        self._steady_seconds = 0.0
        self.is_resting = False
        self.started_at = self.sampled_at = time.perf_counter()

    def start(self) -> None:
        self.sampled_at = time.perf_counter()
        setstatprofile(self._sample, _INTERVAL_SECONDS)
        self._installed = sys.getprofile()

    @property
    def is_running(self) -> bool:
        """Returns whether it samples this thread. A profiler of the script's own takes its place, and is left alone."""
        return self._installed is not None and sys.getprofile() is self._installed

    def stop(self) -> None:
        self.wake()
        if self.is_running:
            setstatprofile(None)

    @contextmanager
    def paused(self, activity: Activity) -> Iterator[None]:
        """Counts the whole block as one activity, and spares it the profiler's overhead."""
        self.wake()
        self._stretch = []
        was_running = self.is_running
        self.stop()
        try:
            yield
        finally:
            if was_running and sys.getprofile() is None:
                self.seconds[activity] += time.perf_counter() - self.sampled_at
                self.start()

    def wake(self, frame: FrameType | None = None, due_at: float = math.inf) -> None:
        """Ends a rest, whose time is divided as the stretch before it was. Only the main thread can do that.

        If it is later than `due_at`, the thread was held up in one long call, which this frame made.
        """
        if not self.is_resting or threading.current_thread() is not threading.main_thread():
            return
        self.is_resting, now = False, time.perf_counter()
        late = max(0.0, now - max(due_at, self.sampled_at) - _INTERVAL_SECONDS)
        sampled = sum(seconds for _, seconds in self._stretch)
        for activity, seconds in self._stretch:
            self._add(activity, (now - self.sampled_at - late) * seconds / sampled)
        if late:
            with suppress(Exception):
                self._add(self.classify(frame, "call" if frame and frame.f_lasti < _ENTRY_BYTES else "return"), late)
        self._stretch = []
        if sys.getprofile() is None:
            self.start()

    def _sample(self, frame: FrameType, event: str, _: object) -> None:
        seconds = time.perf_counter() - self.sampled_at
        with suppress(Exception):  # it would be raised in the user's code
            self._add(activity := self.classify(frame, event), seconds)
            if activity.kind in _SETTING_UP or seconds > _STRETCH * _INTERVAL_SECONDS:  # then it costs little anyway
                self._stretch = []
            else:
                self._stretch.append((activity, seconds))
                self._steady_seconds += seconds
        self.sampled_at = time.perf_counter()
        if len(self._stretch) >= _STRETCH and self._steady_seconds > _LEAST_STEADY_SECONDS:
            setstatprofile(None)
            self.is_resting = True

    def _add(self, activity: Activity, seconds: float) -> None:
        if activity.repeats:
            activity.repeats.seen_seconds += seconds
        else:
            self.seconds[activity] += seconds
