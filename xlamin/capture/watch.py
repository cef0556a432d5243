"""Watches the running script from another thread: saves the recording, tells the user, and passes on a stop.

Nothing here stops a script unasked. The reasons are the user's Ctrl-C, a limit that they gave, and a call that a worker
has shown never to end.
"""

import _thread
import math
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from types import FrameType
from typing import TYPE_CHECKING

import msgspec

from xlamin import limits
from xlamin.capture.messages import CtrlC, Instructions, LongCall, NeverEnds, Notice
from xlamin.capture.sampler import Sampler
from xlamin.capture.stopping import CTRL_C, NUDGE, ONLY_REPEATS, XLAMIN_ENDS, Reason, Stopper

if TYPE_CHECKING:
    from xlamin.capture.clock import Wait
    from xlamin.capture.recorder import Recorder

_WATCH_SECONDS = 0.05
_FLUSH_SECONDS = 0.5
_LONG_CALL_SECONDS = 5.0
_HOW_TO_STOP = "Ctrl-C stops the script, and xlamin goes on. A second Ctrl-C ends xlamin."


class Watch:
    """Owns the thread that watches the script, and that talks to xlamin over `connection`.

    xlamin closes `connection` when it is ended itself.
    """

    def __init__(self, instructions: Instructions, connection: Connection, sampler: Sampler) -> None:
        self._sampler, self._woken_at = sampler, math.inf
        self._name, self._limits, self._connection = instructions.target.name, instructions.limits, connection
        self.stopper = Stopper(self._on_stop)
        self.recorder: Recorder | None = None  # once the script has imported jax
        self._has_ended, self._has_told = threading.Event(), False
        self._asked_about: Wait | None = None
        self._called_at = self._started_at = time.monotonic()
        self._calls = 0
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def start(self) -> None:
        signal.signal(NUDGE, self._on_nudge)
        self._thread.start()

    def end(self) -> None:
        self._has_ended.set()
        self._thread.join()

    def _on_nudge(self, number: int, frame: FrameType | None) -> None:
        """Runs in the main thread, between two of its instructions."""
        woken_at, self._woken_at = self._woken_at, math.inf
        self._sampler.wake(frame, woken_at)
        self.stopper.on_nudge()

    def _watch(self) -> None:
        flushed_at = self._started_at
        while not self._has_ended.wait(_WATCH_SECONDS):
            recorder, now = self.recorder, time.monotonic()
            if self._sampler.is_resting and self._woken_at == math.inf:
                self._woken_at = time.perf_counter()
                _thread.interrupt_main(NUDGE)  # no real signal, which could cut a system call short
            self._hear()
            if (most := self._limits.most_seconds) and now - self._started_at > most:
                self.stopper.ask(Reason(f"it had run for {most:.0f} s", "Raise --budget, or leave it out."))
            if recorder:
                self._follow(recorder, now)
                if now - flushed_at > _FLUSH_SECONDS:
                    flushed_at = now
                    self._flush(recorder)
            self.stopper.keep_watch()

    def _hear(self) -> None:
        if not self._connection.poll():
            return
        try:
            message = msgspec.json.decode(self._connection.recv_bytes(), type=CtrlC | NeverEnds)
        except (EOFError, OSError):
            self.stopper.ask(XLAMIN_ENDS)
            return
        wait = self.recorder.clock.longest_wait if self.recorder else None
        if isinstance(message, CtrlC):
            self.stopper.ask(CTRL_C)
        elif wait and wait.variant and wait.variant.file == message.file:
            self.stopper.ask(Reason(f"a call of {wait.name} never ends", patience=0.0))

    def _follow(self, recorder: "Recorder", now: float) -> None:
        clock, limit = recorder.clock, self._limits.repeat_seconds
        clock.tick(calls := recorder.calls, recorder.longest_call_seconds)
        if calls > self._calls:
            self._calls, self._called_at = calls, now
        if limit and clock.repeating_seconds > limit:
            self.stopper.ask(ONLY_REPEATS)
        else:
            self.stopper.withdraw(ONLY_REPEATS)
        if clock.repeating_seconds > limits.ENOUGH_SECONDS:
            self._tell(f"{self._name} has only repeated the same jitted calls for {limits.ENOUGH_SECONDS:.0f} s.")
        elif wait := clock.longest_wait:
            self._follow_wait(wait, now - wait.since)
        elif calls and now - self._called_at > limits.ENOUGH_SECONDS:
            self._tell(f"No jitted call of {self._name} has begun for {limits.ENOUGH_SECONDS:.0f} s.")
        if self.stopper.reason:
            recorder.look_at_next_calls()

    def _follow_wait(self, wait: "Wait", seconds: float) -> None:
        limit = self._limits.repeat_seconds
        if limit and seconds > max(limit, wait.is_compiling * limits.CANDIDATE_SECONDS):
            self.stopper.ask(Reason(wait.words(seconds), ONLY_REPEATS.advice))
        elif seconds > limits.ENOUGH_SECONDS:
            self._tell(f"In {self._name}, {wait.words(seconds)}.")
        # Only the first call is sure to have the very inputs that were stored.
        is_first_call = wait.variant and not wait.variant.calls and not wait.is_compiling
        if wait.variant and is_first_call and seconds > _LONG_CALL_SECONDS and wait is not self._asked_about:
            self._asked_about = wait
            self._send(LongCall(wait.variant.file))

    def _tell(self, fact: str) -> None:
        if not self._has_told and not self.stopper.reason:
            self._has_told = True
            self._send(Notice(f"{fact} {_HOW_TO_STOP}"))

    def _send(self, message: Notice | LongCall) -> None:
        with suppress(OSError):  # xlamin has gone
            self._connection.send_bytes(msgspec.json.encode(message))

    def _on_stop(self, reason: Reason) -> None:
        if recorder := self.recorder:
            recorder.recording.stopped = reason.words
            unseen = "so what it does later was not seen"
            recorder.miss(f"The script was stopped, as {reason.words}, {unseen}. {reason.advice}".strip())
            self._flush(recorder)

    @staticmethod
    def _flush(recorder: "Recorder") -> None:
        if recorder.lock.acquire(timeout=_WATCH_SECONDS):  # a stuck thread may hold it, and the watch must go on
            with suppress(OSError):  # after an interrupt the folder may be gone
                recorder.flush()
            recorder.lock.release()
