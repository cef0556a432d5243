"""Keeps a process that has imported jax, and forks workers from it. Importing takes most of a short worker's life."""

import fcntl
import importlib.util
import json
import os
import socket
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from xlamin import limits, scratch, storage
from xlamin.errors import XlaminError
from xlamin.program.comparison import GPU_COMPILER
from xlamin.worker.allocator import with_memory_defaults
from xlamin.worker.process import Child, tail

_RUNNER = Path(__file__).with_name("runner")
_ON_CPU = ("cpu", GPU_COMPILER)
_TUNING = ("XLA_FLAGS", "MALLOC_", "JAX_", "LD_PRELOAD")  # a maintainer's process has none of the user's tuning
_NO_CACHE = {"JAX_ENABLE_COMPILATION_CACHE": "false"}  # a worker measures compiling


def platform_variables(platform: str | None) -> dict[str, str]:
    """Returns the variables that both a worker and the user's script get. All its other settings are its own."""
    variables = {}
    if platform in _ON_CPU:
        variables["JAX_PLATFORMS"] = "cpu"
    if platform == GPU_COMPILER:
        variables["XLAMIN_LOWER_FOR"] = "cuda"
    if not Path(importlib.util.cache_from_source(jax.__file__)).exists():  # then each import would take seconds
        variables |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(storage.cache_folder() / "bytecode")}
    return variables


class ForkServer:
    def __init__(self, platform: str | None, python: str = sys.executable, local: dict[str, str] | None = None) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_TUNING)}
        environment |= (local or {}) | platform_variables(platform) | _NO_CACHE | {"TMPDIR": str(scratch.root())}
        environment = with_memory_defaults(environment)
        if python != sys.executable:  # an environment of ours, which uv left without bytecode
            environment["PYTHONDONTWRITEBYTECODE"] = ""
        self._control, theirs = socket.socketpair()
        self._control.settimeout(limits.CANDIDATE_SECONDS)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            passed = fcntl.fcntl(theirs, fcntl.F_DUPFD_CLOEXEC, 10)  # clear of the descriptors that the guard uses
        try:
            self._child = Child(
                [python, str(_RUNNER), str(passed)],
                self._log,
                environment=environment,
                pass_fds=[passed],
                limit_memory=platform in _ON_CPU,  # GPU drivers reserve far more than they use
            )
        finally:
            os.close(passed)
        self._is_broken = False

    def fork(self, descriptors: Sequence[int]) -> int:
        """Forks a worker, and returns its process id. The descriptors are for its requests, log and lifeline."""
        return self._ask("fork", descriptors)

    def status(self, pid: int, *, wait: bool) -> int | None:
        """Returns a worker's exit status, or None if it still runs. The status is given only once."""
        return None if self._is_broken else self._ask([pid, 0 if wait else os.WNOHANG], [])

    def _ask(self, message: object, descriptors: Sequence[int]) -> Any:
        self._is_broken = True  # after an interrupt, the next reply would be to this question
        try:
            socket.send_fds(self._control, [json.dumps(message).encode()], descriptors)
            reply = json.loads(self._control.recv(100))
        except (OSError, ValueError):
            last_line = tail(self._log).strip().rpartition("\n")[2]
            raise XlaminError(f"A worker could not start ({last_line}). Check that jax can be imported.") from None
        self._is_broken = False
        return reply

    def close(self) -> None:
        self._child.stop()
        self._control.close()
        self._log.close()
