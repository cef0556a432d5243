"""A Jupyter notebook → the Python of its cells."""

import ast
import re
from pathlib import Path

import msgspec

from xlamin.errors import XlaminError

_PYTHON_CELL_MAGICS = ("time", "timeit", "capture", "prun")
_MAGIC = re.compile(
    r"(?P<indent>\s*)(?P<target>[\w, ]+=\s*)?(?:[!?]|%(?P<name>\w*)\s*(?P<rest>.*))|\s*[\w.]+\?{1,2}\s*$"
)
_TIMING_OPTIONS = re.compile(r"(\s*(-[nrp] ?\d+|-[oqtc]+\b|--no-raise-error))*\s*")


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str]


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def read_cells(path: Path) -> list[tuple[str, str]]:
    """Each code cell's name and Python, line for line."""
    try:
        notebook = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_Notebook)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise XlaminError(f"{path} is not a notebook ({error}). Save it again from Jupyter.") from None
    cells = enumerate(notebook.cells, 1)
    return [(f"{path} cell {n}", to_python("".join(cell.source))) for n, cell in cells if cell.cell_type == "code"]


def to_python(cell: str) -> str:
    lines = cell.replace("\r\n", "\n").split("\n")
    if magic := re.match(r"\s*%%(\w+)(.*)", cell):
        if magic[1] not in _PYTHON_CELL_MAGICS:
            return ""
        first = next(k for k, line in enumerate(lines) if line.strip())
        lines[first] = _statement(magic[2]) if magic[1] == "timeit" else ""
    # Only a line that Python rejects is a magic: `%` may also start a continued line, or one within a string.
    while True:
        try:
            ast.parse("\n".join(lines))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            if not _MAGIC.match(lines[at]):
                return "\n".join(lines)
            while lines[at].endswith("\\") and at + 1 < len(lines):
                lines[at] = lines[at][:-1] + lines.pop(at + 1)
            lines[at] = _line_to_python(lines[at])
        else:
            return "\n".join(lines)


def _statement(arguments: str) -> str:
    return _TIMING_OPTIONS.sub("", arguments, count=1).rstrip()


def _line_to_python(line: str) -> str:
    magic = _MAGIC.match(line)
    assert magic
    indent, target = magic["indent"] or "", magic["target"] or ""
    if magic["name"] in ("time", "timeit", "prun"):
        return indent + target + (_statement(magic["rest"]) or "None")
    if magic["name"] in ("env", "set_env") and (setting := re.match(r"(\w+)[= ]\s*(.*)", magic["rest"])):
        return f"{indent}__import__('os').environ[{setting[1]!r}] = {setting[2].strip()!r}"
    return indent + (f"{target}None" if target else "pass")
