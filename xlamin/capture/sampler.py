"""Samples the script's main thread with pyinstrument. It starts before the script does, so it must not import jax."""

import sys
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


class Activity(NamedTuple):
    """Says what the thread was doing, and for which line of the user's."""

    kind: str
    code: CodeType | None = None
    line: int = 0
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
        if self.is_running:
            setstatprofile(None)

    @contextmanager
    def paused(self, activity: Activity) -> Iterator[None]:
        """Counts the whole block as one activity, and spares it the profiler's overhead."""
        was_running = self.is_running
        self.stop()
        try:
            yield
        finally:
            if was_running and sys.getprofile() is None:
                self.seconds[activity] += time.perf_counter() - self.sampled_at
                self.start()

    def _sample(self, frame: FrameType, event: str, _: object) -> None:
        seconds = time.perf_counter() - self.sampled_at
        with suppress(Exception):  # it would be raised in the user's code
            activity = self.classify(frame, event)
            if activity.repeats:
                activity.repeats.seen_seconds += seconds
            else:
                self.seconds[activity] += seconds
        self.sampled_at = time.perf_counter()
