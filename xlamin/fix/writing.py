"""Writes a patch into the user's files: all of it, or none."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from xlamin.errors import XlaminError

_ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


@dataclass(frozen=True)
class Change:
    path: Path
    before: bytes
    after: bytes


def overwrite(changes: Sequence[Change]) -> None:
    """Writes each file in place. Renaming a new file over it would lose its owner and its hard links."""
    with ExitStack() as stack:
        files = [stack.enter_context(_opened(change)) for change in changes]
        stack.enter_context(_signals_held())
        try:
            for file, change in zip(files, changes):
                _replace_content(file, change.after)
        except OSError as error:
            for file, change in zip(files, changes):
                with suppress(OSError):
                    _replace_content(file, change.before)
            raise XlaminError(
                f"The patch could not be written: {error.strerror}. Mend that, and git apply it."
            ) from None


@contextmanager
def _opened(change: Change) -> Iterator[BinaryIO]:
    try:
        if not change.path.stat().st_mode & 0o222:  # root could open it all the same
            raise PermissionError
        file = change.path.open("r+b", buffering=0)
    except OSError as error:
        problem = "is read-only" if isinstance(error, PermissionError) else f"cannot be opened ({error.strerror})"
        raise XlaminError(f"{change.path} {problem}, so nothing was written. Allow writing, and git apply.") from None
    with file:
        if file.read() != change.before:
            raise XlaminError(f"{change.path} changed while xlamin ran, so nothing was written. Run it again.")
        yield file


def _replace_content(file: BinaryIO, content: bytes) -> None:
    """Writes the content over the open file.

    It grows the file first, so that a full disk stops the write before any old byte has changed.
    """
    size = file.seek(0, os.SEEK_END)
    for start in (size, 0):
        rest = content[file.seek(start) :]
        while rest:
            rest = rest[file.write(rest) :]
    file.truncate(len(content))
    os.fsync(file.fileno())


@contextmanager
def _signals_held() -> Iterator[None]:
    """Puts off Ctrl-C and its kin until the block has ended."""
    received: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in _ENDING_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in received:
            signal.raise_signal(caught)
