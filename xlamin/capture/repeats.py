"""Counts and times the calls of a function that capture has seen enough of, at next to no cost to the script."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax

from xlamin.capture.recording import Function, Variant

_TIMED_EVERY = 16  # calls; JAX lets 32 be under way, and beyond that would wait where no one can tell why
_WAITS_KEPT = 5  # their median ignores a call that another process held up
_FREE_SECONDS = 0.04  # for looking at later calls: a few hundred small ones are all looked at


class Repeats:
    """Holds the calls that have passed, until `settle` adds them to the function's record."""

    def __init__(self, function: Function, look: Callable[..., None]) -> None:
        self.function = function
        self.variant: Variant | None = None
        self.look = look  # at a call on the fast path
        self.calls = 0
        self.seen_seconds = 0.0  # that the script was seen to spend on dispatching them, or waiting for them here
        self.estimated_seconds = 0.0  # that the device took
        self.look_at = 0.0  # the time from which the next call is looked at
        self._settled_calls, self._settled_seconds, self._looking_seconds = 0, 0.0, 0.0
        self._waits: deque[float] = deque(maxlen=_WAITS_KEPT)
        self._first_guess = 0.0

    def take_over(self, variant: Variant | None, seconds: float) -> None:
        """Has the calls from here on count as this variant's, whose last call took so many seconds."""
        self.settle()
        if variant is not self.variant:
            self.variant, self._first_guess = variant, seconds
            self._waits.clear()

    def count(self, outputs: Any) -> None:
        """Lets the device catch up now and then, so that the wait for the call after that is the time of one call."""
        self.calls += 1
        if (phase := self.calls % _TIMED_EVERY) > 1:
            return
        start = time.perf_counter()
        with suppress(Exception):  # the script meets a call's error where it would have without us
            wait_for(outputs)
        if phase == 1 and self.calls > 1:
            self._waits.append(time.perf_counter() - start)

    def has_looked(self, seconds: float, share: float) -> None:
        """Puts off the next look for so long that looking takes this share of the time."""
        self._looking_seconds += seconds
        self.look_at = time.perf_counter() + seconds / share if self._looking_seconds > _FREE_SECONDS else 0.0

    @property
    def unsettled_calls(self) -> int:
        return self.calls - self._settled_calls

    def settle(self) -> None:
        calls = self.unsettled_calls
        waits = list(self._waits) or [self._first_guess]
        self.estimated_seconds += calls * statistics.median_low(waits)
        seconds = max(self.estimated_seconds, self.seen_seconds) - self._settled_seconds
        for counted in filter(None, [self.function, self.variant]):
            counted.calls += calls
            counted.run_seconds += seconds
        self.function.unread_calls += calls
        self._settled_calls += calls
        self._settled_seconds += seconds


def wait_for(outputs: Any) -> None:
    """Waits for one array of a call's outputs, as they are all ready at once."""
    if not isinstance(outputs, jax.Array):
        outputs = next((leaf for leaf in reversed(jax.tree.leaves(outputs)) if isinstance(leaf, jax.Array)), None)
    if outputs is not None:
        outputs.block_until_ready()
