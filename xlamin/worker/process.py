"""Runs a child process that cannot outlive xlamin, dump core or take all the memory."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from xlamin import limits

# The watcher holds the read end of a pipe from xlamin. When that closes, even by SIGKILL, it kills its process group.
_GUARD = """
ulimit -c 0
[ "$1" = 0 ] || ulimit -d "$1" 2>/dev/null
shift
exec 3<&0
( (read _ <&3; kill -9 0) >/dev/null 2>&1 & )
exec "$@" </dev/null 3<&-
"""


class Child:
    def __init__(
        self,
        command: Sequence[str],
        output: IO[bytes] | int,
        *,
        environment: Mapping[str, str] | None = None,
        folder: Path | None = None,
        pass_fds: Sequence[int] = (),
        limit_memory: bool = False,
    ) -> None:
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") * limits.CANDIDATE_MEMORY_SHARE
        self.process = subprocess.Popen(
            ["sh", "-c", _GUARD, "xlamin", str(int(memory) // 1024 if limit_memory else 0), *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=environment,
            cwd=folder,
            pass_fds=pass_fds,
            start_new_session=True,
        )

    def wait(self, seconds: float) -> int | None:
        """Waits up to so many seconds, and returns the exit status, or None if the child still runs."""
        try:
            return self.process.wait(max(seconds, 0))
        except subprocess.TimeoutExpired:
            return None

    def stop(self) -> None:
        assert self.process.stdin
        if not self.process.stdin.closed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.stdin.close()
            self.process.wait()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def tail(file: IO[bytes], since: int = 0, size: int = 8000) -> str:
    """Returns the end of what a child wrote to the file: at most `size` bytes, and none before the offset `since`."""
    end = os.fstat(file.fileno()).st_size
    start = max(since, end - size)
    return os.pread(file.fileno(), end - start, start).decode("utf-8", "replace")
