"""Runs a target in a child process, and gives what was recorded."""

import os
import signal
import sys
import tempfile

import msgspec

from xlamin.capture.recording import CaptureFolder, Function, Recording
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.worker.forkserver import child_environment
from xlamin.worker.process import Child, tail


def capture(
    target: Target, folder: CaptureFolder, backend: str | None, more_seconds: float, most_seconds: float
) -> Recording:
    """Lets it run until it ends, or has only repeated itself for `more_seconds`, but `most_seconds` in all."""
    folder.index.unlink(missing_ok=True)
    command = [sys.executable, "-P", "-m", "xlamin.capture.child", msgspec.json.encode(target).decode()]
    command += str(folder.path.resolve()), str(min(more_seconds, most_seconds / 2))
    environment = os.environ | child_environment(backend)
    environment.setdefault("MPLBACKEND", "agg")  # a plot window would wait for a click
    with tempfile.TemporaryFile() as log:
        with Child(command, log, environment=environment) as child:
            status = child.wait(most_seconds)
        output = tail(log, size=2000).strip()
    recording = folder.recording()
    ending = f"died of {signal.Signals(-status).name}" if status and status < 0 else f"exited with status {status}"
    if recording.error:
        raise XlaminError(recording.error)
    variants = [variant for function in recording.functions for variant in function.variants]
    if not variants or (recording.traceback and all(variant.problem for variant in variants)):
        raise XlaminError(_why_nothing(target, recording, ending if status else None, output, timed_out=status is None))
    unseen = "so what it does later was not seen"
    if recording.traceback:
        recording.missed.append(f"{target.name} ended with {_error(recording.traceback)}, {unseen}. Fix that first.")
    elif status is None:
        recording.missed.append(f"{target.name} was stopped after {most_seconds:.0f} s, {unseen}. Raise --budget.")
    elif status:
        recording.missed.append(f"{target.name} {ending}, {unseen}. Run xlamin again once it gets past that.")
    elif recording.stopped and not recording.missed:
        recording.notes.append(f"Stopped {target.name}, as {recording.stopped}; see --capture-seconds.")
    return recording


def _error(traceback: str) -> str:
    """The first line of the exception, which follows the indented frames."""
    lines = (line for line in traceback.splitlines() if not line.startswith((" ", "Traceback ")))
    return next(lines, "an error")[:200].rstrip(".")


def _why_nothing(target: Target, recording: Recording, ending: str | None, output: str, timed_out: bool) -> str:
    if recording.traceback:
        return f"{target.name} failed before any jitted call ran. Fix that, then try again:\n\n{recording.traceback}"
    if ending:
        return f"{target.name} {ending} before any jitted call ran. Its arguments go after --. It printed:\n\n{output}"
    if timed_out:
        return f"{target.name} made no jitted call in the time allowed. Give a larger --budget."
    if recording.missed:
        return " ".join(recording.missed)
    return f"{target.name} made no jitted call. xlamin needs a script that calls jax.jit, pmap or a lax loop."


def named(recording: Recording, name: str) -> list[Function]:
    if found := [function for function in recording.functions if function.name == name.rpartition(".")[2]]:
        return found
    seen = ", ".join(dict.fromkeys(function.name for function in recording.functions))
    raise XlaminError(f"No jitted function named {name} was called. Choose among those seen: {seen}.")
