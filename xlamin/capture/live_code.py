"""Gives the script's live functions the code of a patch, and tells whether each edited line then runs."""

import ast
import dis
import gc
import linecache
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from xlamin.capture.notebook import read_cells

_NAMING = {*dis.hasname, *dis.hasconst, *dis.haslocal, *dis.hasfree}  # every edit adds a name or a constant


class Line(NamedTuple):
    code: CodeType
    number: int


def edit(path: str, copy: str) -> set[Line]:
    """Has the functions of the file at `path` run the code of `copy`, which adds only helpers and imports to it.

    Returns the lines that differ, other than the helpers'.
    """
    new_code: dict[tuple[str, CodeType], CodeType] = {}
    additions: list[ast.stmt] = []
    edited: set[Line] = set()
    functions = [each for each in gc.get_objects() if type(each) is FunctionType]
    for name, before, after in _versions(path, copy, {each.__code__.co_filename for each in functions}):
        old, new = ast.parse(before), ast.parse(after)
        known = {_binding(statement) for statement in old.body}
        additions += (statement for statement in new.body if _binding(statement) not in known | {None})
        new.body = [statement for statement in new.body if statement not in additions]
        for was, now in _pairs(_compiled(old, name), _compiled(new, name)):
            new_code[name, was] = now
            unchanged = set(_names_by_line(was).values())
            edited |= {Line(now, line) for line, names in _names_by_line(now).items() if names not in unchanged}
    changing = [each for each in functions if _key(each.__code__) in new_code]
    for namespace in {id(each.__globals__): each.__globals__ for each in changing}.values():
        exec(_compiled(ast.Module(additions, []), path), namespace)
    for function in changing:
        function.__code__ = new_code[_key(function.__code__)]
    return edited


@contextmanager
def ticking_off(lines: set[Line]) -> Iterator[None]:
    """Removes from the set each line that runs within the block."""
    watched = {id(line.code) for line in lines}

    def on_line(frame: FrameType, event: str, _: Any) -> Any:
        lines.discard(Line(frame.f_code, frame.f_lineno))
        return on_line

    sys.settrace((lambda frame, *_: on_line if id(frame.f_code) in watched else None) if lines else None)
    try:
        yield
    finally:
        sys.settrace(None)


def _names_by_line(code: CodeType) -> dict[int, tuple[str, ...]]:
    names = defaultdict[int, tuple[str, ...]](tuple)
    for each in dis.get_instructions(code):
        is_own = not isinstance(each.argval, CodeType) and each.argval != code.co_firstlineno  # both move with a line
        if each.opcode in _NAMING and is_own and each.positions and each.positions.lineno:
            names[each.positions.lineno] += (repr(each.argval),)
    return names


def _versions(path: str, copy: str, names: set[str]) -> Iterator[tuple[str, str | bytes, str | bytes]]:
    """Yields each name under which the file's code was compiled, with its source before and after the edit."""
    if path.lower().endswith(".ipynb"):
        cells = {name.rpartition(" ")[2]: python for name, python in read_cells(Path(copy))}
        for name in [name for name in linecache.cache if name.rpartition(" cell ")[0].endswith(Path(path).name)]:
            yield name, "".join(linecache.getlines(name)), cells[name.rpartition(" ")[2]]
        return
    for name in names:
        if os.path.realpath(name) == path:
            yield name, Path(path).read_bytes(), Path(copy).read_bytes()


def _key(code: CodeType) -> tuple[str, CodeType]:
    """Returns a key for the code that tells its file too.

    Code objects are equal if they were compiled from the same text at the same place, in whichever file.
    """
    return code.co_filename, code


def _binding(statement: ast.stmt) -> str | None:
    """Identifies a statement of the kinds that a patch adds."""
    if isinstance(statement, ast.FunctionDef):
        return statement.name
    return ast.unparse(statement) if isinstance(statement, ast.Import) else None


def _compiled(module: ast.Module, name: str) -> CodeType:
    return compile(module, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


def _pairs(old: CodeType, new: CodeType) -> Iterator[tuple[CodeType, CodeType]]:
    """Yields the code of a module and of each function, before and after an edit that adds and removes no function."""
    yield old, new
    inner = ([each for each in code.co_consts if isinstance(each, CodeType)] for code in (old, new))
    for was, now in zip(*inner, strict=True):
        yield from _pairs(was, now)
