"""A file of the user's as a concrete syntax tree, which keeps its comments, whitespace, line endings and encoding."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import libcst as cst
from libcst import metadata

from xlamin.fix.cells import Cells
from xlamin.program.graph import Frame

_MOST_CHARACTERS = 1 << 20  # LibCST takes about a minute over so much


class NoEdit(Exception):
    """Why the source cannot be changed to get a baseline. It follows the words "no edit:"."""


class Document:
    """A script, a module, or all the code cells of a notebook."""

    def __init__(self, path: Path, *, is_notebook: bool = False) -> None:
        self.path, self.content = path, path.read_bytes()
        self.cells = Cells(path, self.content) if is_notebook else None
        code = self.cells.python if self.cells else self.content
        if len(code) > _MOST_CHARACTERS:
            raise NoEdit(f"{path.name} has over {_MOST_CHARACTERS:,} characters of code")
        try:
            self.module = cst.parse_module(code)
            self._wrapper = metadata.MetadataWrapper(self.module, unsafe_skip_copy=True)
            self._positions = self._wrapper.resolve(metadata.PositionProvider)
        except (cst.ParserSyntaxError, RecursionError):
            raise NoEdit(f"{path.name} could not be parsed") from None
        self._parents = self._wrapper.resolve(metadata.ParentNodeProvider)
        self._lines = self.module.code.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        self._ending_at: dict[tuple[int, int], list[cst.CSTNode]] = defaultdict(list)
        for node, span in self._positions.items():
            if isinstance(node, cst.BaseExpression | cst.AugAssign):
                self._ending_at[span.end.line, span.end.column].append(node)

    def nodes(self) -> Iterator[cst.CSTNode]:
        return iter(self._positions)

    def node_at(self, frame: Frame) -> cst.CSTNode:
        """The expression or augmented assignment that a frame was evaluating."""
        offset = self.cells.offset_of(frame.path) if self.cells else 0
        start = self._place(frame.line + offset, frame.column)
        for node in self._ending_at.get(self._place(frame.end_line + offset, frame.end_column), ()):
            # Where a chain of methods spans lines, Python starts each call at its method's name.
            method = node.func if isinstance(node, cst.Call) else node
            if start == self.start(node) or (isinstance(method, cst.Attribute) and start == self.start(method.attr)):
                return node
        raise NoEdit(f"{frame} has no expression to change")

    def _place(self, line: int, utf8_column: int) -> tuple[int, int]:
        text = self._lines[line - 1] if 0 < line <= len(self._lines) else ""
        return line, len(text.encode()[:utf8_column].decode(errors="ignore"))

    def start(self, node: cst.CSTNode) -> tuple[int, int]:
        start = self._positions[node].start
        return start.line, start.column

    def end(self, node: cst.CSTNode) -> tuple[int, int]:
        end = self._positions[node].end
        return end.line, end.column

    def name_of(self, node: cst.CSTNode) -> str:
        line = self.start(node)[0]
        return f"{self.path.name} {self.cells.name_of(line)}" if self.cells else f"{self.path.name}:{line}"

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """Innermost first, and the module last."""
        while node in self._parents:
            yield (node := self._parents[node])

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        return self._parents[node]

    def top_level(self, node: cst.CSTNode) -> cst.CSTNode:
        return [node, *self.ancestors(node)][-2]

    def scope(self, node: cst.CSTNode) -> Any:
        return next(scope for each in (node, *self.ancestors(node)) if (scope := self._scopes.get(each)))

    @cached_property
    def _scopes(self) -> Any:
        return self._wrapper.resolve(metadata.ScopeProvider)

    def meaning(self, node: cst.CSTNode) -> str:
        """Such as "jax.lax.scan", however it was imported. Empty for what is no dotted name."""
        if not isinstance(node, cst.Name | cst.Attribute):
            return ""
        names = self.scope(node).get_qualified_names_for(node)
        return min((each.name for each in names), default=self.module.code_for_node(node))

    def content_of(self, module: cst.Module) -> bytes:
        """The file's bytes with `module` in the place of its code."""
        if self.cells is None:
            if self.module.bytes != self.content:
                raise NoEdit(f"{self.path.name} has whitespace that an edit would not keep")
            return module.bytes
        if (content := self.cells.content_of(module.code)) is None:
            raise NoEdit("the place is in a magic, or in a cell that is indented as a whole")
        return content


class Sources:
    """The files that may be patched: those in the script's folder and below it, libraries aside."""

    def __init__(self, folder: Path, notebook: Path | None = None) -> None:
        self.folder, self._notebook = folder.resolve(), notebook
        self._documents: dict[Path, Document] = {}
        self._paths: dict[str, Path | None] = {}

    def path_of(self, frame: Frame) -> Path | None:
        if frame.path not in self._paths:
            self._paths[frame.path] = self._own_path(frame.path)
        return self._paths[frame.path]

    def _own_path(self, name: str) -> Path | None:
        if self._notebook and name.startswith(f"{self._notebook} cell "):
            return self._notebook.resolve()
        path = Path(name).resolve()
        is_own = path.is_relative_to(self.folder) and "-packages" not in str(path.relative_to(self.folder))
        return path if is_own and path.is_file() else None

    def find(self, frame: Frame) -> tuple[Document, cst.CSTNode]:
        if (path := self.path_of(frame)) is None:
            raise NoEdit(f"{frame} is in a library, or outside the script's folder")
        if path not in self._documents:
            is_notebook = self._notebook is not None and path == self._notebook.resolve()
            self._documents[path] = Document(path, is_notebook=is_notebook)
        return self._documents[path], self._documents[path].node_at(frame)

    def within(self, stack: tuple[Frame, ...]) -> Iterator[tuple[Document, cst.CSTNode]]:
        """The user's expressions in a call stack, innermost first."""
        for frame in stack:
            if self.path_of(frame):
                try:
                    yield self.find(frame)
                except NoEdit:
                    continue
