"""Notes, for `compare`, which of the user's files a script has run, and which it has written."""

import os
import sys
from contextlib import suppress
from typing import Any

_written: set[str] = set()


def watch_writes() -> None:
    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike) and arguments[2] & os.O_ACCMODE:
            _written.add(os.path.abspath(arguments[0]))
        elif event == "os.rename":
            with suppress(TypeError):
                _written.add(os.path.abspath(os.fsdecode(arguments[1])))

    sys.addaudithook(on_event)


def written_files(*ours: str) -> list[str]:
    """Returns those that are still there, leaving out Python's bytecode and what is in these folders."""
    kept = (path for path in _written if os.path.isfile(path) and not path.startswith(ours))
    return sorted(path for path in kept if "__pycache__" not in path and not path.endswith(".pyc"))


def source_files() -> list[str]:
    from xlamin.program.locations import is_users_file  # which imports jax, so not before the script has

    paths = (vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__"))
    return sorted({path for path in paths if isinstance(path, str) and path.endswith(".py") and is_users_file(path)})
