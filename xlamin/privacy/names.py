"""Replaces the names that no source spells, such as a dict's keys or the parameters of a generated function."""

import re
from functools import cache

from msgspec.structs import replace

from xlamin.privacy.public import Public
from xlamin.program.edit import map_ops
from xlamin.program.graph import Op, Program, Source

_OUR_NAMES = ("x", "table", "callback", "loop", "step", "part", "<lambda>")
_PATH_PART = re.compile(r"""(?:^|\.)(\w+)|\[(['"])(.*?)\2\]""")
_JAXS_OWN = re.compile(r"(flat_)?args\[\d+\]")  # from the wrapper of a top-level loop or of pmap


def function_name(name: str, public: Public) -> str:
    return name if _is_public(name, public) else "f"


def with_public_names(program: Program, public: Public) -> Program:
    """Returns the program with public names for its inputs and stages, and only lines that somebody wrote."""

    @cache
    def stage_name(name: str) -> str:
        return name if _is_public(name, public) else "stage"

    def renamed(op: Op) -> list[Op]:
        stage = op.stage if op.stage.name == op.kind else replace(op.stage, name=stage_name(op.stage.name))
        return [replace(op, stage=stage, source=op.source and _with_written_line(op.source, public))]

    inputs = tuple(replace(each, name=_input_name(each.name, public)) for each in program.inputs)
    return replace(map_ops(program, renamed), inputs=inputs)


def _is_public(name: str, public: Public) -> bool:
    return name in _OUR_NAMES or (name.isidentifier() and public.has_name(name))


def _input_name(name: str, public: Public) -> str:
    """Returns the public parts of a name. JAX gives a parameter and a path in it, as in `pay['Lindqvist'].bonus`."""
    if _JAXS_OWN.fullmatch(name):
        return "x"
    parts = (found[1] or found[3] for found in _PATH_PART.finditer(name))
    return ".".join(part for part in parts if _is_public(part, public)) or "x"


def _with_written_line(source: Source, public: Public) -> Source:
    """Returns it without the text of a generated line, after whose variable the search would name an input."""
    is_written = any(frame.file == source.file and public.has_file(frame.path) for frame in source.stack)
    return source if is_written else replace(source, text="")
