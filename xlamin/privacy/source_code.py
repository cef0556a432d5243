"""Reads the names and numbers that one file of Python spells."""

import ast
import linecache
import math
import operator
import re
import tokenize
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from xlamin.capture.notebook import read_cells
from xlamin.errors import XlaminError
from xlamin.program.numbers import Number

_Function = ast.FunctionDef | ast.Lambda

_TYPED_AT_A_PROMPT = re.compile(r"<i?python-input-|.*/ipykernel_\d+/")
_LARGEST_FILE_BYTES = 5 << 20  # a module of IR can name any file in its locations
_NAME_FIELDS = ("id", "arg", "attr", "name", "asname")
_NAMED_NUMBERS = {"pi": math.pi, "e": math.e}
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
}


class SourceCode:
    """Holds a file or a notebook's cell. Code that was made at run time may come from data, so it counts as empty."""

    def __init__(self, path: str) -> None:
        self.text = _read(path)

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        with suppress(SyntaxError, ValueError, RecursionError):
            return list(ast.walk(ast.parse(self.text)))
        return []

    @cached_property
    def _identifiers(self) -> set[str]:
        found = (getattr(node, field, None) for node in self._nodes for field in _NAME_FIELDS)
        return {name for name in found if isinstance(name, str)}

    @cached_property
    def _functions(self) -> list[_Function]:
        return [node for node in self._nodes if isinstance(node, _Function)]

    def has_identifier(self, name: str) -> bool:
        return name in self.text and name in self._identifiers  # the first test spares most files from being parsed

    def has_word(self, word: str) -> bool:
        """Returns whether this word or number stands whole anywhere in the text, also within a string."""
        is_found = re.search(rf"(?<![\w.]){re.escape(word)}(?!\w|\.\d)", self.text)
        return bool(is_found and self._nodes)  # a module of IR is nobody's source

    def numbers_around(self, line: int) -> list[Number | complex]:
        """Returns those that the innermost function at this line spells. Outside it, people write down their data."""
        around = [node for node in self._functions if node.lineno <= line <= (node.end_lineno or node.lineno)]
        if not around:
            return []
        numbers = map(_evaluated, ast.walk(max(around, key=lambda node: node.lineno)))
        return [number for number in numbers if number is not None]


def _read(path: str) -> str:
    # Python's `linecache` is asked only about a prompt, since libraries such as SymPy put generated code there too.
    if _TYPED_AT_A_PROMPT.match(path):
        return "".join(linecache.getlines(path))
    notebook, is_cell, _ = path.rpartition(".ipynb cell ")
    file = Path(f"{notebook}.ipynb" if is_cell else path)
    with suppress(OSError, SyntaxError, ValueError, XlaminError):
        if file.suffix == ".ipynb" and file.is_file():  # of which only cells count, since its outputs hold data
            return dict(read_cells(file)).get(path, "")
        if file.is_file() and file.stat().st_size <= _LARGEST_FILE_BYTES:
            with tokenize.open(file) as opened:
                return opened.read()
    return ""


def _evaluated(node: ast.AST) -> Any:
    """Returns the value of an expression of numbers alone, such as `2 * np.pi`, or else None."""
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, int | float | complex) else None
    if isinstance(node, ast.Attribute):
        return _NAMED_NUMBERS.get(node.attr)
    if isinstance(node, ast.BinOp | ast.UnaryOp) and type(node.op) in _ARITHMETIC:
        operands = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.operand,)
        with suppress(ArithmeticError, TypeError, ValueError):
            return _ARITHMETIC[type(node.op)](*map(_evaluated, operands))
    return None
