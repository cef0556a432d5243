"""Runs a Jupyter notebook's cells as Python. Shell commands are never run."""

import ast
import asyncio
import inspect
import linecache
import os
import re
import runpy
import shlex
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import msgspec

from xlamin.errors import XlaminError

_TIMERS = ("time", "timeit", "prun")
_PYTHON_CELL_MAGICS = (*_TIMERS, "capture")
# Those that people type without the %, as IPython allows.
_BARE_MAGICS = "pip conda mamba micromamba uv cd ls pwd cat cp mv rm mkdir env run time timeit matplotlib load_ext"
_MAGIC = re.compile(
    rf"""(?P<indent>\s*)(?P<target>[\w,\ ]+=\s*)?
    (?:[!?] | (?:%|(?=(?:{"|".join(_BARE_MAGICS.split())})\s+[^\s=(]))(?P<name>\w*)\s*(?P<rest>.*))
    | \s*[\w.]+\?{{1,2}}\s*$""",
    re.VERBOSE,
)
# Cells of one line that Python would take for an expression.
_BARE_COMMAND = re.compile(r"\s*(?:(?:ls|pwd)(?: -\w+)*|(?:ls|cd|pip) (?:/\S+|--?[A-Za-z]\S*))\s*")
_NEVER_RUN = re.compile(r"^[ \t]*(?:(?:\w+ *= *)?!\w|%%(?:bash|sh|script|writefile)|%?(?:pip|conda) \w)", re.MULTILINE)
_SHELL_IMPORT = re.compile(r"^([ \t]*)from IPython(?:\.core\.getipython)? import get_ipython[ \t]*$", re.MULTILINE)
_TIMING_OPTIONS = re.compile(r"(\s*(-[nrp] ?\d+|-[oqtc]+\b|--no-raise-error))*\s*")


class _Cell(msgspec.Struct):
    cell_type: Literal["code", "markdown", "raw"]
    source: str | list[str]


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


class _Shell:
    """Stands in for the shell that `get_ipython()` gives. Magics act as they do when they are typed."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.user_ns = namespace
        self.config: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"xlamin runs notebooks without IPython, and has no get_ipython().{name}. Guard that line."
        )

    def run_line_magic(self, name: str, line: str = "") -> None:
        if name == "cd":
            os.chdir(Path(line.strip("'\" ") or "~").expanduser())
        elif name == "run":
            self._run_script(shlex.split(line))
        else:
            exec(to_python(f"%{name} {line}"), self.user_ns)

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        exec(to_python(f"%%{name} {line}\n{cell}"), self.user_ns)

    def magic(self, line: str) -> None:
        name, _, rest = line.lstrip("%").partition(" ")
        self.run_line_magic(name, rest)

    def system(self, command: str) -> None:
        pass

    def getoutput(self, command: str) -> list[str]:
        return []

    def _run_script(self, words: list[str]) -> None:
        while words[0].startswith("-"):
            del words[0]
        sys.argv, before = words, sys.argv
        self.user_ns.update(runpy.run_path(words[0], self.user_ns, "__main__"))
        sys.argv = before


def run_notebook(path: Path) -> None:
    cells = _code_cells(path)
    for name, python in read_cells(path):
        linecache.cache[name] = len(python), None, python.splitlines(keepends=True), name
    os.chdir(path.resolve().parent)  # as Jupyter does
    sys.modules["__main__"] = main = ModuleType("__main__")
    namespace = vars(main)
    shell = _Shell(namespace)
    namespace.update(display=lambda *values, **_: print(*values), get_ipython=lambda: shell)
    with asyncio.Runner() as runner:
        for number, cell in cells.items():
            try:
                _run_cell(f"{path} cell {number}", to_python(cell), namespace, runner)
            except Exception as error:
                if skipped := [str(k) for k, each in cells.items() if k <= number and _NEVER_RUN.search(each)]:
                    error.add_note(
                        f"{type(error).__name__} in cell {number}. xlamin did not run the shell commands of cell "
                        f"{', '.join(skipped)}; if it needs them, run them first."
                    )
                raise


def _run_cell(name: str, source: str, namespace: dict[str, Any], runner: asyncio.Runner) -> None:
    result = eval(compile(source, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), namespace)
    if inspect.iscoroutine(result):
        runner.run(result)


def read_cells(path: Path) -> list[tuple[str, str]]:
    """Returns the name and the Python of each code cell."""
    return [(f"{path} cell {number}", to_python(cell)) for number, cell in _code_cells(path).items()]


def _code_cells(path: Path) -> dict[int, str]:
    """Returns the source of each code cell, by its number among all cells."""
    try:
        notebook = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_Notebook)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise XlaminError(f"{path} is not a notebook ({error}). Save it again from Jupyter.") from None
    return {number: "".join(cell.source) for number, cell in enumerate(notebook.cells, 1) if cell.cell_type == "code"}


def to_python(cell: str) -> str:
    """Translates a cell and its magics to Python, line for line. A cell in another language becomes empty."""
    if _BARE_COMMAND.fullmatch(cell):
        cell = f"%{cell.strip()}"
    lines = _SHELL_IMPORT.sub(r"\1pass", cell.replace("\r\n", "\n")).split("\n")
    if magic := re.match(r"\s*%%(\w+)(.*)", cell):
        if magic[1] not in _PYTHON_CELL_MAGICS:
            return ""
        first = next(k for k, line in enumerate(lines) if line.strip())
        lines[first] = _statement(magic[2]) if magic[1] == "timeit" else ""
    lines = _dedented(lines)
    # Only a line that Python rejects is a magic: `%` may also start a continued line, or one within a string.
    changed = set()
    while True:
        try:
            ast.parse("\n".join(lines))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            if (at, lines[at]) in changed or not _MAGIC.match(lines[at]):
                return "\n".join(lines)
            changed.add((at, lines[at]))
            last = at
            while lines[at].endswith("\\") and (last := last + 1) < len(lines):
                lines[at], lines[last] = lines[at][:-1] + lines[last], ""
            lines[at] = _line_to_python(lines[at])
        else:
            return "\n".join(lines)


def _dedented(lines: list[str]) -> list[str]:
    """Returns the lines without the indent of the first line of code, which IPython lets pass."""
    first = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    indent = first.removesuffix(first.lstrip())
    return [line.removeprefix(indent) for line in lines]


def _statement(arguments: str) -> str:
    return _TIMING_OPTIONS.sub("", arguments, count=1).rstrip()


def _line_to_python(line: str) -> str:
    magic = _MAGIC.match(line)
    assert magic
    indent, target = magic["indent"] or "", magic["target"] or ""
    if magic["name"] in _TIMERS:
        return indent + target + (_statement(magic["rest"]) or "None")
    if magic["name"] in ("env", "set_env") and (setting := re.match(r"(\w+)[= ]\s*(.*)", magic["rest"])):
        return f"{indent}__import__('os').environ[{setting[1]!r}] = {setting[2].strip()!r}"
    if magic["name"] in ("cd", "run") and magic["rest"]:
        return f"{indent}get_ipython().run_line_magic({magic['name']!r}, {magic['rest']!r})"
    return indent + (f"{target}None" if target else "pass")
