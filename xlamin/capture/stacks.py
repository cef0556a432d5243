"""Reads the Python stack: whose code asked for a compilation, and from where."""

import itertools
import sys
from pathlib import PurePath
from types import CodeType
from typing import Any, NamedTuple

import jax

from xlamin.program.graph import Frame
from xlamin.program.locations import installed_path, is_users_file

_JAX = f"{PurePath(jax.__file__).parent}/"
_OWN_CODE = f"{PurePath(__file__).parents[1]}/"


class Place(NamedTuple):
    """Identifies an instruction in a frame's code."""

    code: CodeType
    offset: int

    @property
    def is_users(self) -> bool:
        return is_users_code(self.code)

    @property
    def frame(self) -> Frame:
        line, end_line, column, end_column = next(itertools.islice(self.code.co_positions(), self.offset // 2, None))
        line = line or self.code.co_firstlineno
        return Frame(self.code.co_filename, self.code.co_qualname, line, column or 0, end_line or line, end_column or 0)


def is_jaxs_file(path: str) -> bool:
    return path.startswith(_JAX)


def is_our_file(path: str) -> bool:
    return path.startswith(_OWN_CODE)


def is_users_code(code: CodeType) -> bool:
    """Returns whether the code is from a file of the user's.

    Code that was made from a string, such as a dataclass's `__init__`, does not count, as it has no line to show.
    """
    path = code.co_filename
    return is_users_file(path) and not is_jaxs_file(path) and path != "<string>"


def package_of(path: str) -> str | None:
    """Returns the name of the installed library that a file belongs to, if there is one."""
    inside = installed_path(path)
    return inside and inside.partition("/")[0].removesuffix(".py")


def callers() -> tuple[Place, ...]:
    """Returns the frames that are neither JAX's nor ours, innermost first, up to any import that they are part of."""
    places = []
    frame: Any = sys._getframe()
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        if not frame.f_code.co_filename.startswith((_JAX, _OWN_CODE)):
            places.append(Place(frame.f_code, frame.f_lasti))
        frame = frame.f_back
    return tuple(places)


def calling_place() -> Place | None:
    """Returns the innermost place on the stack that is in the user's code, if there is one."""
    frame: Any = sys._getframe()
    while frame and not is_users_code(frame.f_code):
        frame = frame.f_back
    return Place(frame.f_code, frame.f_lasti) if frame else None


def jax_route() -> tuple[CodeType, ...]:
    """Returns the code of JAX's frames since the last caller outside JAX and xlamin, innermost first."""
    route = []
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_filename.startswith((_JAX, _OWN_CODE)):
        if is_jaxs_file(frame.f_code.co_filename):
            route.append(frame.f_code)
        frame = frame.f_back
    return tuple(route)
