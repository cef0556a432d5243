"""Reads an op's stage and the user's source from its MLIR location, and spells a source as a location."""

import linecache
import os
import re
import site
import sys
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path, PurePath
from typing import NamedTuple

from xlamin.compat import STAGE_SCOPE
from xlamin.program.graph import Frame, Source
from xlamin.program.spelling import parse_string, spell_string

_FRAME = re.compile(r'"([^"]*)"\("([^"]*)":(\d+):(\d+)(?: to (\d*):(\d+))?')
_MARK = re.compile(rf"{STAGE_SCOPE}\d+\)*$")
_OWN_CODE = f"{PurePath(__file__).parents[1]}/"
_STANDARD_LIBRARY = f"{PurePath(linecache.__file__).parent}/"
_LONGEST_LINE = 200
_MOST_FRAMES = 10_000


class Location(NamedTuple):
    stage_key: str | None  # equal for the ops of one stage; None where nothing is known
    primitive: str
    stack: tuple[Frame, ...]  # within the op's own MLIR function


def is_users_file(path: str) -> bool:
    return not path.startswith((_OWN_CODE, _STANDARD_LIBRARY, "<frozen")) and not installed_path(path)


def installed_path(path: str) -> str | None:
    """Returns the path of a library's file from the package's name on, and None for any other file."""
    folders = _library_folders(tuple(sys.path))
    return next((path.removeprefix(folder) for folder in folders if path.startswith(folder)), None)


@cache
def _library_folders(search_path: tuple[str, ...]) -> list[str]:
    """Returns where Python installs libraries, and the folders on its path that hold an installer's record."""
    folders = {*site.getsitepackages(), site.getusersitepackages()}
    own = "", os.getcwd(), os.path.dirname(os.path.realpath(sys.argv[0]))
    folders |= {each for each in search_path if each not in own and any(Path(each).glob("*.dist-info"))}
    return sorted({f"{spelled(each)}/" for each in folders for spelled in (os.path.abspath, os.path.realpath)})[::-1]


def read_location(text: str) -> Location:
    named = re.match(r'loc\("([^"]*)"(.*)', text, re.DOTALL)
    name, rest = named.groups() if named else ("", text)
    scope, _, primitive = name.rpartition("/")
    frames = (_frame(*found) for found in _FRAME.findall(rest))
    stack = tuple(frame for frame in frames if not frame.path.startswith((_OWN_CODE, "<frozen")))
    key = scope if _MARK.search(scope) else scope + rest if stack else None
    return Location(key, primitive, stack)


@lru_cache(maxsize=_MOST_FRAMES)  # most ops share their outer frames
def _frame(function: str, path: str, line: str, column: str, end_line: str, end_column: str) -> Frame:
    span = int(line), int(column), int(end_line or line), int(end_column or column)
    return Frame(parse_string(path), parse_string(function), *span)


def source_of(stack: Iterable[Frame], *, read_lines: bool) -> Source | None:
    """Returns the innermost line of the stack that is the user's, or else the innermost of all."""
    frames = tuple(frame for frame, _ in groupby(stack))  # JAX repeats the frame of a loop for its body
    if not frames:
        return None
    own = next((frame for frame in frames if is_users_file(frame.path)), frames[0])
    text = linecache.getline(own.path, own.line).strip()[:_LONGEST_LINE] if read_lines else ""
    return Source(own.file, own.line, own.function, text, frames)


def spell_stack(source: Source) -> str:
    """Returns the source's stack as an MLIR location, with no folders in its paths."""
    frames = source.stack or (Frame(source.file, source.function, source.line, 0, source.line, 0),)
    spelled = [
        f"{spell_string(f.function)}({spell_string(f.file)}:{f.line}:{f.column} to {f.end_line}:{f.end_column})"
        for f in frames
    ]
    text = spelled.pop()
    while spelled:
        text = f"callsite({spelled.pop()} at {text})"
    return text
