"""Holds xlamin's end of a worker: a process that runs lifted scripts, and may crash or hang without harm."""

import contextlib
import json
import os
import re
import signal
import socket
import tempfile
import time
from collections.abc import Callable
from enum import Enum
from multiprocessing.connection import Connection
from typing import ParamSpec, TypeVar

import msgspec

from xlamin.errors import XlaminError
from xlamin.worker.forkserver import ForkServer
from xlamin.worker.process import tail

P = ParamSpec("P")
R = TypeVar("R")

COMPILED = "xlamin: compiled"
_LOG_BYTES = 1 << 16  # a stack trace follows the message, and can be long
# A fatal line of XLA's log from its file name on, or another way in which a process says why it ends.
_FATAL = re.compile(r"^F\d{4} [\d:. ]+ (?=\S+:\d+\])|(?=Check failed:|LLVM ERROR:|terminate called|\b\w*Error:)", re.M)
_PYTHON_FRAMES = re.compile(r"\s*Suspected Python Code Location:\n(?: .*\n?)*\s*")
_AFTERWORD = re.compile(r"\n\s*(\*\*\* |@ +0x|=== Source Location|-{10}|For simplicity, JAX|[IWEF]\d{4} )")


class Ending(Enum):
    EXCEPTION = "error"
    SIGNAL = "signal"
    EXIT = "exit"
    HANG = "hang"


class WorkerFailure(XlaminError):
    def __init__(self, ending: Ending, message: str, compiled: bool, signal_name: str = "") -> None:
        how = signal_name or ending.value
        super().__init__(f"{how}: {message}" if message else how)
        self.ending, self.message, self.compiled, self.signal_name = ending, message, compiled, signal_name

    @property
    def first_line(self) -> str:
        return str(self).splitlines()[0][:300]


def useful_part(message: str) -> str:
    """Returns an error's message without the stack trace, the listing or JAX's footer that may follow it."""
    return without_stack(_AFTERWORD.split(message, maxsplit=1)[0]).strip()


def without_stack(text: str) -> str:
    """Leaves out the Python frames that XLA adds to an error, most of which are those of the worker."""
    return _PYTHON_FRAMES.sub("\n", text)


def last_words(log: str) -> str:
    found = _FATAL.search(log)
    return useful_part(log[found.end() :]) if found else ""


class Worker:
    def __init__(self, server: ForkServer) -> None:
        self._server = server
        self._start()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        self._connection = Connection(ours.detach())
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        watched, self._lifeline = os.pipe()
        try:
            self.pid = self._server.fork([theirs.fileno(), self._log.fileno(), watched])
        finally:
            theirs.close()
            os.close(watched)
        self.alive = True
        self._status: int | None = None

    def call(self, seconds: float, request: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Has the worker call this function of the runner. Any failure but an exception ends the worker."""
        logged, deadline = os.fstat(self._log.fileno()).st_size, time.monotonic() + seconds
        try:
            self._connection.send_bytes(json.dumps([request.__module__, request.__name__, args, kwargs]).encode())
            if not self._connection.poll(max(0.0, deadline - time.monotonic())):
                raise self._died(logged, wait=False)
            error, reply = json.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise self._died(logged, wait=True) from None
        if error:
            raise WorkerFailure(Ending.EXCEPTION, error, COMPILED in tail(self._log, logged, _LOG_BYTES))
        return msgspec.convert(reply, request.__annotations__["return"])

    def resumable(self) -> contextlib.AbstractContextManager[None]:
        """Marks a block in which the worker is still needed. That matters only to one that takes turns with others."""
        return contextlib.nullcontext()

    def _died(self, logged: int, *, wait: bool) -> WorkerFailure:
        self._status, output = self._server.status(self.pid, wait=wait), tail(self._log, logged, _LOG_BYTES)
        self.close()
        compiled, fatal = COMPILED in output, last_words(output)
        if self._status is None:
            return WorkerFailure(Ending.HANG, "", compiled)
        if self._status < 0:
            return WorkerFailure(Ending.SIGNAL, fatal, compiled, signal.Signals(-self._status).name)
        return WorkerFailure(Ending.EXIT, fatal, compiled)

    def close(self) -> None:
        """Waits until it is gone, so that nothing is timed beside it."""
        if not self.alive:
            return
        self.alive = False
        os.close(self._lifeline)
        if self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            self._server.status(self.pid, wait=True)
        self._connection.close()
        self._log.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
