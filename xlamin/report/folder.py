"""Claims a bundle's folder, so that nothing of the user's or of another run is overwritten."""

import fcntl
import itertools
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from xlamin.errors import XlaminError

WORK = ".work"


def default_folder(stem: str, *, resume: bool) -> Path:
    """Returns the first free folder of xlamin-STEM, xlamin-STEM-2 and so on, or with `resume` the last one taken."""
    base = "xlamin-" + re.sub(r"[^\w.-]+", "_", stem)[:80]
    names = (Path(f"{base}-{number}" if number > 1 else base) for number in itertools.count(1))
    taken = list(itertools.takewhile(Path.exists, names))
    return taken[-1] if resume and taken else Path(f"{base}-{len(taken) + 1}" if taken else base)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Locks the folder within the block, and refuses if another xlamin has it.

    The lock goes with the process, however that ends.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise XlaminError(f"Another xlamin is working in {folder}. Wait for it, or give another folder.") from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def claimed(folder: Path, *, resume: bool) -> Iterator[Path]:
    """Claims the folder within the block, and yields its `.work/`.

    A run that ends before its first checkpoint leaves nothing behind.
    """
    if folder.exists() and not folder.is_dir():
        raise XlaminError(f"{folder} is a file. Give a new or empty folder with -o.")
    created, work = not folder.exists(), folder / WORK
    checkpoint = work / "checkpoint.json"
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if checkpoint.exists() and not resume:
            raise XlaminError(
                f"{folder} holds an earlier reduction. Go on with --resume, or give another folder with -o."
            )
        only_ours = all(
            path == work and (not any(work.iterdir()) or (work / "values").is_dir()) for path in folder.iterdir()
        )
        if not checkpoint.exists() and not only_ours:
            raise XlaminError(
                f"{folder} holds other files, and xlamin never overwrites them. Give a new or empty folder with -o."
            )
        work.mkdir(mode=0o700, exist_ok=True)
        try:
            yield work
        finally:
            if not checkpoint.exists():
                shutil.rmtree(work, ignore_errors=True)
                if created and not any(folder.iterdir()):
                    folder.rmdir()
