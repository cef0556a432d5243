"""Keeps track of the time that a command may still spend."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class OutOfTime(Exception):
    pass


class Budget:
    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.total, self._clock, self._start = seconds, clock, clock()
        self._end = self._start + seconds

    @property
    def spent(self) -> float:
        return self._clock() - self._start

    @property
    def left(self) -> float:
        return max(0.0, self._end - self._clock())

    def check(self) -> None:
        if not self.left:
            raise OutOfTime

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leaves the block's time out."""
        start = self._clock()
        try:
            yield
        finally:
            seconds = self._clock() - start
            self._start, self._end = self._start + seconds, self._end + seconds

    @contextmanager
    def at_most(self, seconds: float) -> Iterator[None]:
        """Runs the block until it ends or this much time has gone, and carries on either way."""
        end, self._end = self._end, min(self._end, self._clock() + seconds)
        try:
            with suppress(OutOfTime):
                yield
        finally:
            self._end = end
