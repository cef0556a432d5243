"""Reads a user's file as a concrete syntax tree, which keeps its comments, whitespace, line endings and encoding."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import libcst as cst
from libcst import metadata

from xlamin.fix.cells import Cells
from xlamin.program.graph import Frame

_MOST_CHARACTERS = 1 << 20  # LibCST takes about a minute over so much


class NoEdit(Exception):
    """Says why the source cannot be changed. It follows the words "no edit:"."""


class Document:
    """Holds the syntax tree of a script, a module, or all the code cells of a notebook."""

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
        """Returns the expression or augmented assignment that a frame was evaluating, or raises NoEdit."""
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
        """Yields the nodes around this one, the innermost first and the module last."""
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
        """Returns a name such as "jax.lax.scan", however it was imported. It is empty unless there is just one."""
        if not isinstance(node, cst.Name | cst.Attribute):
            return ""
        names = {each.name for each in self.scope(node).get_qualified_names_for(node)}
        return "" if len(names) > 1 else min(names, default=self.module.code_for_node(node))

    def bindings(self, name: cst.Name) -> list[cst.CSTNode]:
        """Returns every node that binds this name where it stands: a target, a parameter, a definition or an import."""
        return sorted({each.node for each in self.scope(name)[name.value] if hasattr(each, "node")}, key=self.start)

    def variables(self, within: cst.CSTNode | None = None) -> Iterator[cst.Name]:
        """Yields the names that are read, as against those that are bound, and attributes and keywords."""
        return (name for name in self._variables if within is None or self.is_within(name, within))

    @cached_property
    def _variables(self) -> list[cst.Name]:
        found = []
        for node in self.nodes():
            if isinstance(node, cst.Name) and not self.is_stored(node):
                parent = self.parent(node)
                is_label = node in (getattr(parent, "attr", None), getattr(parent, "keyword", None))
                if not is_label and not self.enclosing(node, cst.Import | cst.ImportFrom | cst.NameItem):
                    found.append(node)
        return found

    def is_stored(self, node: cst.CSTNode) -> bool:
        """Returns whether the name, attribute or element is assigned to or deleted."""
        context = self._wrapper.resolve(metadata.ExpressionContextProvider).get(node)
        return context in (metadata.ExpressionContext.STORE, metadata.ExpressionContext.DEL)

    def value_bound_to(self, target: cst.CSTNode) -> cst.BaseExpression | None:
        """Returns the expression that an assignment gives to this target, if the source spells it."""
        parent = self.parent(target)
        if isinstance(parent, cst.AssignTarget):
            return cst.ensure_type(self.parent(parent), cst.Assign).value
        if isinstance(parent, cst.AnnAssign):
            return parent.value
        if isinstance(parent, cst.Element):
            targets = self.parent(parent)
            values = self.value_bound_to(targets)
            if isinstance(targets, cst.Tuple | cst.List) and isinstance(values, cst.Tuple | cst.List):
                is_plain = all(isinstance(each, cst.Element) for each in (*targets.elements, *values.elements))
                pairs = zip(targets.elements, values.elements) if is_plain else ()
                return next((value.value for each, value in pairs if each is parent), None)
        return None

    def enclosing(self, node: cst.CSTNode, kinds: Any) -> Any:
        """Returns the innermost node of these kinds around it, or None."""
        return next((each for each in self.ancestors(node) if isinstance(each, kinds)), None)

    def is_within(self, node: cst.CSTNode, outer: cst.CSTNode) -> bool:
        return node is outer or outer in self.ancestors(node)

    def function_around(self, node: cst.CSTNode) -> cst.FunctionDef | cst.Lambda | None:
        """Returns the function in whose calls the node is evaluated. Decorators and defaults are evaluated outside."""
        for inner, outer in pairwise((node, *self.ancestors(node))):
            if isinstance(outer, cst.FunctionDef | cst.Lambda) and inner is outer.body:
                return outer
        return None

    def content_of(self, module: cst.Module) -> bytes:
        """Returns the file's bytes with `module` in the place of its code."""
        if self.cells is None:
            if self.module.bytes != self.content:
                raise NoEdit(f"{self.path.name} has whitespace that an edit would not keep")
            return module.bytes
        if (content := self.cells.content_of(module.code)) is None:
            raise NoEdit("the place is in a magic, or in a cell that is indented as a whole")
        return content
