"""Refuses an operating system on which xlamin cannot guard its workers."""

import sys

from xlamin.errors import XlaminError


def require_posix() -> None:
    """Raises an XlaminError on Windows. Call it before any import that would fail there."""
    if sys.platform == "win32":
        raise XlaminError("xlamin needs Linux or macOS, so on Windows run it under WSL.")
