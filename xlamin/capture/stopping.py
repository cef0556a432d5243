"""Stops the user's script as Ctrl-C would, but at a moment when that harms nothing.

The script gets an exception at its next jitted call, so `finally`, `with` and `atexit` run. If it makes no such call
for a while, it gets the exception wherever it is. Both wait for the files that it is writing. A script that is stuck,
or goes on after a grace period though the user has set a limit or ended xlamin, is killed.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from xlamin import limits
from xlamin.capture.open_files import open_for_writing

# Scripts leave this signal alone, unlike SIGINT and SIGUSR1, and it does nothing if its handler is gone.
NUDGE = signal.SIGURG
_STILL_WRITING_SECONDS = 2.0  # a file that changed so lately is taken to be unfinished


class Stopped(KeyboardInterrupt):
    """Ends the script. It is a KeyboardInterrupt so that the script's own handler for Ctrl-C runs."""


@dataclass(frozen=True)
class Reason:
    """Says why the script is to stop, and how long that can wait."""

    words: str  # follows "as"
    advice: str = ""
    patience: float = limits.STOP_PATIENCE_SECONDS  # for the next jitted call
    longest_wait: float = limits.STOP_GRACE_SECONDS  # for files to be closed
    is_final: bool = True  # otherwise a script that has taken the exception may go on for as long as it likes


ONLY_REPEATS = Reason("it only repeated calls that were already seen", "Raise --capture-seconds, or leave it out.")
CTRL_C = Reason("you pressed Ctrl-C", patience=1.0, longest_wait=5.0, is_final=False)
XLAMIN_ENDS = Reason("xlamin was interrupted", patience=1.0, longest_wait=5.0)
_BY_SIGNAL = CTRL_C, XLAMIN_ENDS  # which a terminal would have given to the script's children too


class Stopper:
    """Carries out one stop. `on_stop` hears of it just before the script does."""

    def __init__(self, on_stop: Callable[[Reason], None], now: Callable[[], float] = time.monotonic) -> None:
        self._on_stop, self._now = on_stop, now
        self.reason: Reason | None = None
        self._asked_at = self._last_call_at = 0.0
        self._raised_at: float | None = None
        self._last_raised_at = 0.0
        self._logs: set[tuple[int, int]] | None = None  # files that were open at every call since it was asked
        self._is_exiting = self._is_nudged = False

    def ask(self, reason: Reason) -> None:
        """Asks for the stop, from any thread. A more pressing reason takes the place of an earlier one."""
        current = self.reason
        if reason is current or current is XLAMIN_ENDS:
            return
        if current is None or current is ONLY_REPEATS or reason in _BY_SIGNAL:
            self._asked_at, self.reason = self._now(), reason
            if reason is XLAMIN_ENDS and current is CTRL_C:
                self._raised_at = None  # a second Ctrl-C is a second exception, as under python

    def withdraw(self, reason: Reason) -> None:
        if self.reason is reason and self._raised_at is None:
            self.reason, self._logs = None, None

    def script_has_returned(self) -> None:
        """Notes that the main thread runs only exit handlers from here on, which are left to finish."""
        self._is_exiting = True

    @property
    def is_waiting_for_a_call(self) -> bool:
        return self.reason is not None and (self.reason.is_final or self._raised_at is None)

    def at_jitted_call(self) -> None:
        """Raises Stopped if this call is the place for it."""
        if self.reason is None or _is_unwinding():
            return
        if threading.current_thread() is not threading.main_thread():
            self._stop_thread(self.reason)
        elif not self._is_exiting:
            self._last_call_at = self._now()
            if self._raised_at is None and self._is_between_files(self.reason):
                self._raise(self.reason, with_children=self.reason in _BY_SIGNAL)
            # The script caught the exception. It may evaluate and save, but not go on to its next experiment.
            is_going_on = self._now() - self._last_raised_at > limits.STOP_GRACE_SECONDS / 2
            if self._raised_at is not None and self.reason.is_final and is_going_on:
                self._raise(self.reason, with_children=False)

    def _stop_thread(self, reason: Reason) -> None:
        """Stops another thread only after the main one, which would take its end for finished work."""
        if self._is_exiting:
            is_due = self._is_between_files(reason)
        else:
            is_due = self._raised_at is not None and self._now() - self._raised_at > reason.patience
        if is_due and (reason.is_final or self._is_exiting):
            self._raise(reason, with_children=False)

    def _is_between_files(self, reason: Reason) -> bool:
        """Returns whether no file is open for writing, other than logs, which stay open from call to call."""
        files, waited = set(open_for_writing()), self._now() - self._asked_at
        self._logs = files if self._logs is None else files & self._logs
        return not files or (waited > reason.patience and files == self._logs) or waited > reason.longest_wait

    def keep_watch(self) -> None:
        """Does what is due if the script makes no jitted call. Another thread calls this several times a second."""
        if (reason := self.reason) is None:
            return
        if self._raised_at is None and not self._is_exiting and self._has_waited_for_a_call(reason):
            self._is_nudged = True
            signal.pthread_kill(threading.main_thread().ident or 0, NUDGE)
        if self._has_outstayed_its_grace(reason):
            if self._raised_at is None:
                self._on_stop(reason)
            os.killpg(0, signal.SIGKILL)

    def _has_waited_for_a_call(self, reason: Reason) -> bool:
        if reason is ONLY_REPEATS and self._last_call_at >= self._asked_at:
            return False  # the main thread was the one that repeated itself, so it may simply be finishing
        now = self._now()
        is_quiet = now - max(self._asked_at, self._last_call_at) > reason.patience
        return is_quiet or now - self._asked_at > reason.longest_wait

    def _has_outstayed_its_grace(self, reason: Reason) -> bool:
        if self._raised_at is None and reason is ONLY_REPEATS:
            return False
        if not reason.is_final and (self._raised_at is not None or self._is_exiting):
            return False
        start = self._asked_at + reason.longest_wait if self._raised_at is None else self._raised_at
        periods = (self._now() - start) / limits.STOP_GRACE_SECONDS
        if periods < 1:
            return False
        last_write = max(open_for_writing().values(), default=0.0)
        return time.time() - last_write > _STILL_WRITING_SECONDS or periods > limits.STOP_MOST_GRACE_PERIODS

    def on_nudge(self) -> None:
        """Runs in the main thread, which therefore cannot open a file between the check and the exception."""
        reason = self.reason
        is_nudged, self._is_nudged = self._is_nudged, False
        if not is_nudged or reason is None or self._raised_at is not None or self._is_exiting:
            return
        if not open_for_writing() or self._now() - self._asked_at > reason.longest_wait:
            self._raise(reason, with_children=True)

    def _raise(self, reason: Reason, *, with_children: bool) -> None:
        self._last_raised_at = self._now()
        if self._raised_at is None:
            self._raised_at = self._last_raised_at
            self._on_stop(reason)
        if with_children:
            _interrupt_children()
        raise Stopped(f"xlamin stopped the script, as {reason.words}")


def _is_unwinding() -> bool:
    """Returns whether this thread is in a `finally`, an `except` or an `__exit__` that the stop has caused."""
    error = sys.exception()
    while error and not isinstance(error, Stopped):
        error = error.__context__
    return error is not None


def _interrupt_children() -> None:
    """Gives the script's child processes the SIGINT that a terminal would, as it may be waiting for one."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.killpg(0, signal.SIGINT)
    signal.signal(signal.SIGINT, signal.SIG_DFL if handler is None else handler)
