"""The operating systems on which xlamin can guard its workers."""

import sys

from xlamin.errors import XlaminError


def require_posix() -> None:
    """Comes before any import that would fail."""
    if sys.platform == "win32":
        raise XlaminError("xlamin needs Linux or macOS, so on Windows run it under WSL.")
