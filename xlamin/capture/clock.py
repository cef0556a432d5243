"""Tells when a script has gone on for some time with nothing new to see."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from xlamin.capture.recording import Variant

# A longer pause between two calls is the loading of data, and the rest of it is not counted.
_LONGEST_PAUSE_SECONDS = 1.0


@dataclass(eq=False)
class Wait:
    """Holds a compilation or a call that the script is waiting for."""

    name: str  # of the function
    since: float
    is_compiling: bool
    variant: Variant | None

    def words(self, seconds: float) -> str:
        what = f"{self.name} was still compiling" if self.is_compiling else f"a call of {self.name} was still running"
        return f"{what} after {seconds:.0f} s"


class Clock:
    """Counts the seconds of calls that were seen before, since the last one that was new."""

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self.repeating_seconds = 0.0
        self.has_unfinished_call = False  # the script was interrupted in a call, which XLA may never finish
        self._calls, self._counted_at = 0, now()
        self._waits: list[Wait] = []

    def saw_new(self) -> None:
        self.repeating_seconds, self._counted_at = 0.0, self._now()

    def tick(self, calls: int, call_seconds: float) -> None:
        """Takes the number of all calls so far, and the time of the longest kind of call."""
        if calls > self._calls:
            now = self._now()
            self.repeating_seconds += min(now - self._counted_at, call_seconds + _LONGEST_PAUSE_SECONDS)
            self._calls, self._counted_at = calls, now

    @contextmanager
    def waiting(self, name: str, variant: Variant | None, *, is_compiling: bool) -> Iterator[None]:
        self._waits.append(wait := Wait(name, self._now(), is_compiling, variant))
        try:
            yield
        except KeyboardInterrupt:
            self.has_unfinished_call = True
            raise
        finally:
            self._waits.remove(wait)

    @property
    def longest_wait(self) -> Wait | None:
        return next(iter(self._waits[:1]), None)
