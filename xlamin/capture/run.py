"""Runs a target in a child process, and gives what was recorded."""

import os
import signal
import sys
import tempfile
import time

import msgspec

from xlamin.capture.recording import CaptureFolder, Function, Recording
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.worker.forkserver import child_environment
from xlamin.worker.process import Child, tail


def capture(
    target: Target, folder: CaptureFolder, backend: str | None, more_seconds: float, most_seconds: float
) -> Recording:
    """Lets it run until it ends, or for `more_seconds` after its first jitted call, but `most_seconds` in all."""
    folder.index.unlink(missing_ok=True)
    command = [sys.executable, "-P", "-m", "xlamin.capture.child", msgspec.json.encode(target).decode()]
    environment = os.environ | child_environment(backend)
    environment.setdefault("MPLBACKEND", "agg")  # a plot window would wait for a click
    last, stop = time.monotonic() + most_seconds, None
    with tempfile.TemporaryFile() as log:
        with Child([*command, str(folder.path.resolve())], log, environment=environment) as child:
            while (status := child.wait(0.1)) is None and time.monotonic() < last:
                if stop is None and folder.index.exists():
                    stop = time.monotonic() + more_seconds
                if stop and time.monotonic() > stop and not folder.recording().saving:
                    break
        output = tail(log, size=2000).strip()
    recording = folder.recording()
    ending = f"died of {signal.Signals(-status).name}" if status and status < 0 else f"exited with status {status}"
    if recording.error:
        raise XlaminError(recording.error)
    variants = [variant for function in recording.functions for variant in function.variants]
    if not variants or (recording.traceback and all(variant.problem for variant in variants)):
        raise XlaminError(_why_nothing(target, recording, ending if status else None, output, timed_out=status is None))
    if recording.traceback:
        recording.notes.append(f"{target.name} ended with {recording.traceback.splitlines()[-1][:200]}")
    elif status != 0:
        recording.notes.append(
            f"{target.name} {ending}." if status else f"Stopped {target.name}; see --capture-seconds."
        )
    return recording


def _why_nothing(target: Target, recording: Recording, ending: str | None, output: str, timed_out: bool) -> str:
    if recording.traceback:
        return f"{target.name} failed before any jitted call ran. Fix that, then try again:\n\n{recording.traceback}"
    if ending:
        return f"{target.name} {ending} before any jitted call ran. Its arguments go after --. It printed:\n\n{output}"
    if timed_out:
        return f"{target.name} made no jitted call in the time allowed. Give a larger --budget."
    return f"{target.name} made no jitted call. xlamin needs a script that calls a function under jax.jit."


def named(recording: Recording, name: str) -> list[Function]:
    if found := [function for function in recording.functions if function.name == name.rpartition(".")[2]]:
        return found
    seen = ", ".join(dict.fromkeys(function.name for function in recording.functions))
    raise XlaminError(f"No jitted function named {name} was called. Choose among those seen: {seen}.")
