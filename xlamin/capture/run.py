"""Runs a target in a child process, and gives what was recorded."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Self

import msgspec

from xlamin import limits
from xlamin.capture.messages import CtrlC, Instructions, Limits, LongCall, NeverEnds, Notice, Purpose
from xlamin.capture.recording import CaptureFolder, Function, Recording, Variant
from xlamin.capture.target import Target
from xlamin.errors import Terminated, XlaminError
from xlamin.worker.forkserver import platform_variables

_WITNESS = Path(__file__).with_name("witness")
_POLL_SECONDS = 0.02
_STDERR = 2
# The child stops and kills the script itself. Past this, it has hung with Python's lock held and cannot.
_LONGEST_STOP_SECONDS = (2 + limits.STOP_MOST_GRACE_PERIODS) * limits.STOP_GRACE_SECONDS


@dataclass(frozen=True)
class Surroundings:
    """Says where the script runs, if not here as under `python`."""

    python: str = sys.executable
    first_on_path: str = ""  # a folder of packages that hide the installed ones
    folder: str | None = None  # to work in
    copied_repository: tuple[str, str] | None = None


class Script:
    """Owns the process in which the user's code runs. Leaving the `with` block stops it gently, and waits for it."""

    def __init__(
        self,
        target: Target,
        folder: CaptureFolder,
        backend: str | None = None,
        limits: Limits = Limits(),  # noqa: B008
        say: Callable[[str], None] = lambda _: None,
        surroundings: Surroundings = Surroundings(),  # noqa: B008
        *,
        purpose: Purpose = "read",
        stdout: int = _STDERR,  # ours holds only xlamin's answer, such as a patch
    ) -> None:
        self._target, self._folder, self._say = target, folder, say
        self._out_of_time_at = time.monotonic() + (limits.most_seconds or math.inf)
        self._has_had_ctrl_c = False
        folder.path.mkdir(parents=True, exist_ok=True)
        folder.index.unlink(missing_ok=True)
        folder.jax_processes.unlink(missing_ok=True)
        environment = os.environ | platform_variables(backend)
        environment.setdefault("MPLBACKEND", "agg")  # a plot window would wait for a click
        search_path = surroundings.first_on_path, environment.get("PYTHONPATH"), str(_WITNESS)
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
        environment["XLAMIN_JAX_PROCESSES"] = str(folder.jax_processes.resolve())
        instructions = Instructions(
            target,
            str(folder.path.resolve()),
            str(folder.store.folder.resolve()),
            limits,
            purpose,
            surroundings.copied_repository,
        )
        command = [surroundings.python, "-P", "-m", "xlamin.capture.child", msgspec.json.encode(instructions).decode()]
        (self._control, control), (self.tracing, tracing) = Pipe(), Pipe()
        with control, tracing:
            descriptors = control.fileno(), tracing.fileno()
            self._process = subprocess.Popen(
                [*command, *map(str, descriptors)],
                stdout=stdout,
                cwd=surroundings.folder,
                env=environment,
                pass_fds=descriptors,
                start_new_session=True,  # so that a terminal's Ctrl-C reaches it only through xlamin
            )

    def recording(self, never_ends: Callable[[Variant], bool] = lambda _: False) -> Recording:
        """Waits until the script has ended or been stopped, and returns what was seen of it.

        `never_ends` is asked of a call that has long not returned. If it says so, the script is stopped.
        """
        try:
            status = self._wait_for_end(never_ends)
        except KeyboardInterrupt as interrupt:
            if isinstance(interrupt, Terminated):
                raise
            self._has_had_ctrl_c = True
            self._say(f"Stopping {self._target.name}, and going on with what was seen. Another Ctrl-C ends xlamin.")
            self._tell(CtrlC())
            status = self._wait_for_end(lambda _: False)
        recording, name = self._folder.recording(), self._target.name
        if recording.error:
            raise XlaminError(recording.error)
        if not self._folder.index.exists() and time.monotonic() > self._out_of_time_at:
            recording.stopped = "it had not yet imported jax"
        if recording.stopped:
            if status == -signal.SIGKILL:
                recording.notes.append(self._say_killed())
            status = 0  # its own handler for Ctrl-C may exit with any
        ending = f"died of {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        in_children = self._has_run_jax_in_children()
        if in_children:
            recording.missed.append(
                f"{name} ran JAX in a child process, where calls are not seen. "
                "Run that work in the main process, or give xlamin the script that the child runs."
            )
        variants = [variant for function in recording.functions for variant in function.variants]
        has_work = variants or in_children or (recording.account and recording.account.has_many_loose_ops)
        if not has_work or (recording.traceback and all(variant.problem for variant in variants)):
            if self._has_had_ctrl_c:
                raise KeyboardInterrupt
            raise XlaminError(_why_nothing(self._target, recording, ending if status else None))
        recording.has_failed = bool(recording.traceback or status)
        unseen = "so what it does later was not seen"
        if recording.traceback:
            recording.missed.append(f"{name} ended with {_error(recording.traceback)}, {unseen}. Fix that first.")
        elif status:
            recording.missed.append(f"{name} {ending}, {unseen}. Run xlamin again once it gets past that.")
        return recording

    def _wait_for_end(self, never_ends: Callable[[Variant], bool]) -> int:
        """Returns the script's exit status, and meanwhile answers what its process says."""
        deadline = self._out_of_time_at + _LONGEST_STOP_SECONDS
        with suppress(EOFError, ConnectionError):
            while self._process.poll() is None and time.monotonic() < deadline:
                if not self._control.poll(_POLL_SECONDS):
                    continue
                message = msgspec.json.decode(self._control.recv_bytes(), type=Notice | LongCall)
                if isinstance(message, Notice):
                    self._say(message.text)
                    continue
                variants = (variant for function in self._folder.recording().functions for variant in function.variants)
                if any(never_ends(variant) for variant in variants if variant.file == message.file):
                    self._say(f"Stopping {self._target.name}, as it is in a call that never ends")
                    self._tell(NeverEnds(message.file))
        return self._wait_or_kill(max(0.0, deadline - time.monotonic()))

    def _tell(self, message: CtrlC | NeverEnds) -> None:
        with suppress(OSError):  # it has just ended
            self._control.send_bytes(msgspec.json.encode(message))

    def _wait_or_kill(self, seconds: float) -> int:
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(seconds if math.isfinite(seconds) else None)
        os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()

    def _has_run_jax_in_children(self) -> bool:
        listed = self._folder.jax_processes.read_text().split() if self._folder.jax_processes.exists() else []
        return bool(set(listed) - {str(self._process.pid)})

    def _say_killed(self) -> str:
        message = (
            f"{self._target.name} did not end within {limits.STOP_GRACE_SECONDS:.0f} s of being stopped, "
            "and was killed. Check the files that it writes."
        )
        self._say(message)
        return message

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self._control.close()
        self.tracing.close()
        if self._process.poll() is None:
            self._say(f"Stopping {self._target.name}, and waiting for it to clean up")
            if self._wait_or_kill(_LONGEST_STOP_SECONDS) == -signal.SIGKILL:
                self._say_killed()


def capture(
    target: Target,
    folder: CaptureFolder,
    backend: str | None = None,
    repeat_seconds: float | None = None,
    most_seconds: float | None = None,
) -> Recording:
    """Runs the script, and returns its recording."""
    with Script(target, folder, backend, Limits(repeat_seconds, most_seconds)) as script:
        return script.recording()


def _error(traceback: str) -> str:
    """Returns the first line of a traceback's exception, which follows the indented frames."""
    lines = (line for line in traceback.splitlines() if not line.startswith((" ", "Traceback ")))
    return next(lines, "an error")[:200].rstrip(".")


def _why_nothing(target: Target, recording: Recording, ending: str | None) -> str:
    if recording.traceback:
        return f"{target.name} failed with {_error(recording.traceback)}, before any jitted call ran. Fix that first."
    if ending:
        return f"{target.name} {ending} before any jitted call ran. Its arguments go after --."
    if recording.stopped:
        return f"{target.name} made no jitted call in the time allowed. Give a larger --budget."
    if recording.missed:
        return " ".join(recording.missed)
    return f"{target.name} made no jitted call. xlamin needs a script that calls jax.jit, pmap or a lax loop."


def named(recording: Recording, name: str) -> list[Function]:
    if found := [function for function in recording.functions if function.name == name.rpartition(".")[2]]:
        return found
    seen = ", ".join(dict.fromkeys(function.name for function in recording.functions))
    raise XlaminError(f"No jitted function named {name} was called. Choose among those seen: {seen}.")
