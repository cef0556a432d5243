"""Finds the user's files: those that a patch may change, and those that may use what it changes."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

import libcst as cst

from xlamin.capture.target import Target
from xlamin.fix.document import Document, NoEdit
from xlamin.program.graph import Frame
from xlamin.program.locations import installed_path, is_users_file

_MOST_FILES = 5000
_IMPORT = re.compile(rb"\b(?:from\s+([\w.]+)\s+)?import(?:_module)?\s*(\([^()]*\)|[\w., ]+)")


class Sources:
    """Holds the files in the script's folder and below it, libraries aside."""

    def __init__(self, folder: Path, notebook: Path | None = None) -> None:
        self.folder, self._notebook = folder.resolve(), notebook
        self._documents: dict[Path, Document] = {}
        self._paths: dict[str, Path | None] = {}

    @classmethod
    def of(cls, target: Target) -> "Sources":
        path = Path(target.name)
        folder = Path.cwd() if target.kind == "module" else path.resolve().parent
        return cls(folder, path if target.kind == "notebook" else None)

    def path_of(self, frame: Frame) -> Path | None:
        if frame.path not in self._paths:
            self._paths[frame.path] = self._own_path(frame.path)
        return self._paths[frame.path]

    def _own_path(self, name: str) -> Path | None:
        if self._notebook and name.startswith(f"{self._notebook} cell "):
            return self._notebook.resolve()
        path = Path(name).resolve()
        is_own = path.is_relative_to(self.folder) and is_users_file(str(path))
        return path if is_own and path.is_file() else None

    def document(self, path: Path) -> Document:
        if path not in self._documents:
            self._documents[path] = Document(path, is_notebook=path.suffix.lower() == ".ipynb")
        return self._documents[path]

    def find(self, frame: Frame) -> tuple[Document, cst.CSTNode]:
        if (path := self.path_of(frame)) is None:
            raise NoEdit(f"{frame} is in a library, or outside the script's folder")
        return self.document(path), self.document(path).node_at(frame)

    def within(self, stack: tuple[Frame, ...]) -> Iterator[tuple[Document, cst.CSTNode]]:
        """Yields the user's expressions in a call stack, innermost first."""
        for frame in stack:
            if self.path_of(frame):
                try:
                    yield self.find(frame)
                except NoEdit:
                    continue

    def importing(self, document: Document, word: str) -> list[Document]:
        """Returns the files that import this one, directly or not, and that hold the word."""
        return self._reached(document, word, lambda known, other: _module_name(known) in self._imports[other])

    def imported_by(self, document: Document, word: str) -> list[Document]:
        """Returns the files that this one imports, directly or not, and that hold the word."""
        return self._reached(document, word, lambda known, other: _module_name(other) in self._imports.get(known, ()))

    def _reached(self, document: Document, word: str, is_linked: Callable[[Path, Path], bool]) -> list[Document]:
        paths = [document.path]
        for known in paths:  # which grows as it is read
            paths += [other for other in self._imports if is_linked(known, other) and other not in paths]
        pattern = re.compile(rb"(?:\b|\\n)%s\b" % re.escape(word.encode()))
        return [self.document(path) for path in paths[1:] if pattern.search(path.read_bytes())]

    @cached_property
    def _imports(self) -> dict[Path, set[str]]:
        """Maps each file to every word of its import statements. A pattern finds them, as parsing all takes long."""
        paths = list(islice(_python_files(self.folder), _MOST_FILES + 1))
        if len(paths) > _MOST_FILES:
            raise NoEdit(f"{self.folder} has over {_MOST_FILES:,} Python files, too many to search for other uses")
        statements = {path: b" ".join(map(b" ".join, _IMPORT.findall(path.read_bytes()))) for path in paths}
        return {path: set(re.findall(r"\w+", text.decode(errors="replace"))) for path, text in statements.items()}


def _module_name(path: Path) -> str:
    return path.parent.name if path.stem == "__init__" else path.stem


def _python_files(folder: Path) -> Iterator[Path]:
    for parent, children, names in os.walk(folder):
        children[:] = sorted(
            name for name in children if not (name.startswith(".") or installed_path(f"{parent}/{name}/") is not None)
        )
        paths = (Path(parent, name) for name in sorted(names) if name.endswith((".py", ".ipynb")))
        yield from (path.resolve() for path in paths if path.is_file() and os.access(path, os.R_OK))
