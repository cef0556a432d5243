"""xlamin's end of a worker: a process that runs lifted scripts, and may crash or hang without harm."""

import fcntl
import json
import os
import re
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import jax

from xlamin import storage
from xlamin.errors import XlaminError
from xlamin.worker.process import Child, tail

_RUNNER = Path(__file__).with_name("runner")
_TUNING = ("XLA_FLAGS", "MALLOC_", "JAX_")  # a maintainer's process has none of the user's tuning
COMPILED = "xlamin: compiled"


class WorkerFailure(XlaminError):
    """`how` is a signal's name, "hang", "exit", or "error" for an exception."""

    def __init__(self, how: str, message: str, compiled: bool) -> None:
        super().__init__(f"{how}: {message}" if message else how)
        self.how, self.message, self.compiled = how, message, compiled


def default_environment(backend: str | None) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_TUNING)}
    return environment | child_environment(backend)


def child_environment(backend: str | None) -> dict[str, str]:
    # Several of our processes share an accelerator, so none may claim its memory up front.
    variables = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_ENABLE_COMPILATION_CACHE": "false"}
    if backend == "cpu":
        variables["JAX_PLATFORMS"] = "cpu"
    if not Path(jax.__cached__).exists():  # then each of our many processes would take seconds to import it
        variables |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(storage.cache_folder() / "bytecode")}
    return variables


class Worker:
    def __init__(
        self, backend: str | None, python: str = sys.executable, extra: Mapping[str, str] | None = None
    ) -> None:
        environment = default_environment(backend) | dict(extra or {})
        if python != sys.executable:  # an environment of ours, which uv left without bytecode
            environment["PYTHONDONTWRITEBYTECODE"] = ""
        ours, theirs = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._connection = Connection(ours.detach())
        with theirs:
            passed = fcntl.fcntl(theirs, fcntl.F_DUPFD_CLOEXEC, 10)  # clear of the descriptors that the guard uses
        try:
            self._child = Child(
                [python, str(_RUNNER), str(passed)],
                self._log,
                environment=environment,
                pass_fds=[passed],
                limit_memory=backend == "cpu",  # GPU drivers reserve far more than they use
            )
        finally:
            os.close(passed)
        self.alive = True

    def call(self, request: str, seconds: float, /, **arguments: Any) -> Any:
        """The reply of the runner's function `request`. Any failure but an exception ends the worker."""
        logged, deadline = os.fstat(self._log.fileno()).st_size, time.monotonic() + seconds
        try:
            self._connection.send_bytes(json.dumps([request, arguments]).encode())
            while not self._connection.poll(0.05):
                if self._child.wait(0) is not None or time.monotonic() > deadline:
                    raise self._died(logged)
            error, reply = json.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            self._child.wait(1)
            raise self._died(logged) from None
        if error:
            raise WorkerFailure("error", error, COMPILED in tail(self._log, logged))
        return reply

    def _died(self, logged: int) -> WorkerFailure:
        status, output = self._child.wait(0), tail(self._log, logged)
        self.close()
        how = "hang" if status is None else signal.Signals(-status).name if status < 0 else "exit"
        fatal = re.search(r"(Check failed:|LLVM ERROR:|terminate called|\w*Error:).*", output)
        return WorkerFailure(how, fatal[0] if fatal and how != "hang" else "", COMPILED in output)

    def close(self) -> None:
        self.alive = False
        self._child.stop()
        self._connection.close()
        self._log.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
