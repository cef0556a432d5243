"""Has a script that runs in a copy of a repository import the copy's modules, however the real ones are installed."""

import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from typing import Any


class FromCopy:
    """Finds a module as Python would, and then swaps one of the real repository's for its counterpart."""

    def __init__(self, repository: str, copy: str) -> None:
        self._repository, self._copy = f"{repository}/", f"{copy}/"

    def install(self) -> None:
        sys.path[:] = [self._counterpart(f"{each}/").rstrip("/") if each else each for each in sys.path]
        sys.meta_path.insert(0, self)

    def _counterpart(self, path: str) -> str:
        """Returns the copy's path for one in the real repository, and any other path as it is.

        What git does not track, such as an environment, is only linked from the copy, and so keeps its path.
        """
        real = os.path.realpath(path) + "/" * path.endswith("/")
        copied = self._copy + real.removeprefix(self._repository)
        is_copied = real.startswith(self._repository) and os.path.realpath(copied).startswith(self._copy[:-1])
        return copied if is_copied and os.path.exists(copied) else path

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if name == "jax" or name.partition(".")[0] == "xlamin":
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.origin and spec.has_location and (copied := self._counterpart(spec.origin)) != spec.origin:
            return importlib.util.spec_from_file_location(name, copied)
        return spec
