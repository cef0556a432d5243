"""What an op's MLIR location says of its stage and of the user's source line."""

import linecache
import re
from pathlib import PurePath
from typing import NamedTuple

from xlamin.compat import STAGE_SCOPE
from xlamin.program.graph import Source
from xlamin.program.spelling import parse_string

_FRAME = re.compile(r'"([^"]*)"\("([^"]*)":(\d+)')
_MARK = re.compile(rf"{STAGE_SCOPE}\d+\)*$")
_OWN_CODE = f"{PurePath(__file__).parents[1]}/"
_STANDARD_LIBRARY = f"{PurePath(linecache.__file__).parent}/"


class Location(NamedTuple):
    stage_key: str | None  # equal for the ops of one stage; None where nothing is known
    primitive: str
    source: Source | None


def is_users_file(path: str) -> bool:
    return not path.startswith((_OWN_CODE, _STANDARD_LIBRARY, "<frozen")) and "-packages" not in path


def read_location(text: str, *, read_lines: bool) -> Location:
    named = re.match(r'loc\("([^"]*)"(.*)', text, re.DOTALL)
    name, rest = named.groups() if named else ("", text)
    scope, _, primitive = name.rpartition("/")
    frames = [(function, parse_string(file), int(line)) for function, file, line in _FRAME.findall(rest)]
    frames = [frame for frame in frames if not frame[1].startswith((_OWN_CODE, "<frozen"))]
    key = scope if _MARK.search(scope) else scope + rest if frames else None
    if not frames:
        return Location(key, primitive, None)
    function, file, line = next((frame for frame in frames if is_users_file(frame[1])), frames[0])
    code = linecache.getline(file, line).strip()[:200] if read_lines else ""
    return Location(key, primitive, Source(PurePath(file).name, line, parse_string(function), code))
