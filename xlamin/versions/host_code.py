"""Tells whether two versions differ in their code, and whether in code that runs outside jit. Names do not count."""

import ast
import copy
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from xlamin.capture.notebook import read_cells
from xlamin.capture.target import Target

Trees = dict[str, ast.Module | None]  # by path; None for a file that cannot be read


def trees_of(target: Target, paths: Iterable[str]) -> Trees:
    sources: dict[str, str | bytes] = dict(read_cells(Path(target.name))) if target.kind == "notebook" else {}
    trees: Trees = dict.fromkeys([*sources, *paths])
    for path in trees:
        with suppress(OSError, SyntaxError, ValueError):
            trees[path] = ast.parse(sources[path] if path in sources else Path(path).read_bytes())
    return trees


def outline(trees: Trees, traced: Container[tuple[str, int]] = ()) -> list[str]:
    """Returns each file's code without names and comments, and without the functions that hold a `traced` line."""
    return sorted(
        ast.dump(_Outliner(path, tree, traced).visit(copy.deepcopy(tree))) if tree else path
        for path, tree in trees.items()
    )


class _Outliner(ast.NodeTransformer):
    """Numbers the names that the file binds, in the order in which they first occur."""

    def __init__(self, path: str, tree: ast.Module, traced: Container[tuple[str, int]]) -> None:
        self._path, self._traced = path, traced
        self._bound = {name for node in ast.walk(tree) if (name := _name_bound_by(node))}
        self._numbers: dict[str, str] = {}

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):  # a docstring
            return None
        if isinstance(node, ast.FunctionDef) and self._is_traced(node):
            node.body = []
        for field in ("id", "arg", "name"):
            name = getattr(node, field, None)
            if name in self._bound and not isinstance(node, ast.keyword | ast.alias):
                setattr(node, field, self._numbers.setdefault(name, str(len(self._numbers))))
        return self.generic_visit(node)

    def _is_traced(self, function: ast.FunctionDef) -> bool:
        """Returns whether one of the function's own lines was traced. Those of a function within it do not count."""
        inner = (node for node in ast.walk(function) if isinstance(node, ast.FunctionDef | ast.Lambda))
        nested = {line for node in inner if node is not function for line in _lines(node)}
        return any((self._path, line) in self._traced for line in _lines(function) if line not in nested)


def _lines(node: ast.FunctionDef | ast.Lambda) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _name_bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
            return name
    return None
