"""Runs the user's code as if some of its files had other content, and leaves those files as they are."""

from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any


class Substitutes:
    def __init__(self, pairs: Sequence[tuple[str, str]]) -> None:
        self._copies = {Path(path): Path(copy) for path, copy in pairs}

    def content_of(self, path: str) -> Path:
        return self._copies.get(Path(path).resolve(), Path(path))

    def install(self) -> None:
        """A module then gets its code from its substitute, under its own name, and past any cached bytecode."""
        original = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            if (copy := self.content_of(loader.path)) == Path(loader.path):
                return original(loader, name)
            return loader.source_to_code(copy.read_bytes(), loader.path)

        if self._copies:
            loader_type: Any = SourceFileLoader
            loader_type.get_code = get_code
