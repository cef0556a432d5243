"""Joins a notebook's code cells into one Python text, and carries an edit of that text back to the notebook's JSON."""

import codecs
import difflib
import json
import re
from pathlib import Path
from typing import NamedTuple

import libcst as cst
import msgspec

from xlamin.capture.notebook import read_cells

_BETWEEN_CELLS = "pass"  # so that what is added after one cell's last line stays apart from the next cell's first
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class _StoredCell(msgspec.Struct):
    source: msgspec.Raw


class _StoredNotebook(msgspec.Struct):
    cells: list[_StoredCell]


class _Cell(NamedTuple):
    offset: int  # of its first line in the one text
    python: list[str]


class Cells:
    def __init__(self, path: Path, content: bytes) -> None:
        self._content = content
        self._cells: dict[int, _Cell] = {}  # by number, from 1
        self._lines: list[str] = []
        for name, python, *_ in read_cells(path):
            if _parses(python):
                cell = self._cells[_number(name)] = _Cell(len(self._lines), python.split("\n"))
                self._lines += [*cell.python, _BETWEEN_CELLS]

    @property
    def python(self) -> str:
        return "\n".join(self._lines)

    def offset_of(self, cell_name: str) -> int:
        cell = self._cells.get(_number(cell_name))
        return cell.offset if cell else len(self._lines)

    def name_of(self, line: int) -> str:
        number = max(number for number, cell in self._cells.items() if cell.offset < line)
        return f"cell {number}:{line - self._cells[number].offset}"

    def content_of(self, python: str) -> bytes | None:
        """Returns the notebook's bytes with the edited text in its cells.

        It returns None if an edited line is not as the user wrote it, as when it stands for a magic.
        """
        lines = python.split("\n")
        matcher = difflib.SequenceMatcher(None, self._lines, lines, autojunk=False)
        changes = [(a, b, lines[c:d]) for tag, a, b, c, d in matcher.get_opcodes() if tag != "equal"]
        stored = msgspec.json.decode(self._content.removeprefix(codecs.BOM_UTF8), type=_StoredNotebook)
        parts, done, searched = [], 0, 0
        for number, raw in enumerate((bytes(each.source) for each in stored.cells), 1):
            found = re.compile(rb'"source"\s*:\s*(' + re.escape(raw) + b")").search(self._content, searched)
            assert found
            searched = found.end()
            if (cell := self._cells.get(number)) is None:
                continue
            own = [(a - cell.offset, b - cell.offset, new) for a, b, new in changes]
            if own := [change for change in own if 0 <= change[0] <= len(cell.python)]:
                if (source := _edited("".join(json.loads(raw)), cell.python, own)) is None:
                    return None
                parts += [self._content[done : found.start(1)], _spelled(source, raw.decode()).encode()]
                done = found.end()
        return b"".join([*parts, self._content[done:]])


def _number(cell_name: str) -> int:
    return int(cell_name.rpartition(" ")[2])


def _parses(python: str) -> bool:
    try:
        cst.parse_module(python)
    except cst.ParserSyntaxError:
        return False
    return True


def _edited(source: str, python: list[str], changes: list[tuple[int, int, list[str]]]) -> str | None:
    newline = "\r\n" if "\r\n" in source else "\n"
    lines = source.split(newline)
    for start, end, new in reversed(changes):
        if len(lines) != len(python) and lines[:start] != python[:start] or lines[start:end] != python[start:end]:
            return None
        lines[start:end] = new
    return newline.join(lines)


def _spelled(source: str, before: str) -> str:
    """Returns a cell's source as JSON, in the layout and with the escapes of `before`, which it replaces."""
    strings = list(_JSON_STRING.finditer(before))
    if not before.startswith("["):
        return json.dumps(source, ensure_ascii=before.isascii())
    known = {json.loads(each[0]): each[0] for each in strings}
    opening, closing = before[: strings[0].start()], before[strings[-1].end() :]
    separator = before[strings[0].end() : strings[1].start()] if len(strings) > 1 else f",{opening[1:]}"
    lines = re.findall(r"[^\n]*\n|[^\n]+", source)
    spelled = (known.get(line) or json.dumps(line, ensure_ascii=before.isascii()) for line in lines)
    return opening + separator.join(spelled) + closing
