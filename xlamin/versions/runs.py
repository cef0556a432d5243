"""Runs one version of a script, and holds what is known of it afterwards."""

import ast
import hashlib
import linecache
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from xlamin.capture.messages import Limits
from xlamin.capture.recording import CaptureFolder, Recording
from xlamin.capture.run import Script, Surroundings
from xlamin.capture.target import Target
from xlamin.capture.tracing import Lowering, TraceRequest
from xlamin.explore.endless import never_ends
from xlamin.explore.retracing import Retracer
from xlamin.measure.bench import Bench
from xlamin.versions.host_code import trees_of
from xlamin.worker.turns import free_accelerator

_MOST_PRINTED = 4 << 20  # bytes that are kept, from the end
_STDERR = 2


@dataclass(frozen=True)
class Version:
    name: str  # such as "train.py at HEAD"
    target: Target
    surroundings: Surroundings = field(default_factory=Surroundings)
    release: str | None = None  # of jax, if it is not the installed one
    mirror: str = ""  # the folder that stands for the root in its paths


@dataclass
class Run:
    name: str
    folder: CaptureFolder
    recording: Recording
    trace: Callable[[TraceRequest], Lowering]
    release: str | None = None
    printed: str = ""
    written: dict[str, str] = field(default_factory=dict)  # a digest of each file that it wrote, by its path
    trees: dict[str, ast.Module | None] = field(default_factory=dict)  # of the user's files that it ran


@contextmanager
def run_of(
    version: Version, work: Path, bench: Bench, backend: str | None, limits: Limits, say: Callable[[str], None]
) -> Iterator[Run]:
    """Runs the script to its end. Its tracer lives until the block ends."""
    folder, printed = CaptureFolder(work, bench.store), bytearray()
    reading, writing = os.pipe()
    echo = threading.Thread(target=_echo, args=[reading, printed], daemon=True)
    free_accelerator()
    with Script(
        version.target, folder, backend, limits, say, version.surroundings, stdout=writing, purpose="compare"
    ) as script:
        os.close(writing)
        echo.start()
        recording = script.recording(lambda variant: never_ends(folder, variant))
        echo.join(1)  # a process that the script left running may hold the pipe open
        written = {path.removeprefix(version.mirror): _digest(path) for path in recording.written}
        trees = trees_of(version.target, recording.source_files)
        for path in trees:
            linecache.getlines(path)  # as they are now, since the user may go on editing
        trace = Retracer(script.tracing, folder, bench).lower
        yield Run(
            version.name, folder, recording, trace, version.release, printed.decode(errors="replace"), written, trees
        )


def _echo(descriptor: int, printed: bytearray) -> None:
    """Shows the script's output on our stderr, and keeps it."""
    with open(descriptor, "rb", buffering=0) as pipe:
        while chunk := pipe.read(1 << 16):
            printed += chunk
            del printed[:-_MOST_PRINTED]
            with suppress(OSError):
                os.write(_STDERR, chunk)


def _digest(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""
