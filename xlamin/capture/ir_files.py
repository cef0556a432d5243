"""Finds the modules in a file as people hand it over: bare, within prose or Markdown, or serialized."""

import re
from collections.abc import Iterator

_BYTECODE = b"ML\xefR"
_PORTABLE = re.compile(re.escape(_BYTECODE) + rb".StableHLO_v", re.DOTALL)
_LENGTH_BYTES = 4
_FENCE = re.compile(r"^[ \t>]*(?:```|~~~).*$", re.MULTILINE)
_START = re.compile(
    r"""
    \bHloModule\ [\w.-]+(?:,\ \w+=|[ \t]*$)
    | \bmodule\ (?:@\S+\ |@".*"\ )?(?:attributes\ \{|\{(?=\s*(?:$|"?func\.|sdy\.)))
    | "builtin\.module"\( | \bfunc\.func\ (?:\w+\ )?@ | \#loc\d*\ =\ loc
    """,
    re.VERBOSE | re.MULTILINE,
)
_LAST = re.compile(r"^[ \t]*#(?:loc\d* = .*|-\})|\}(?:\) : \(\) -> \(\))?(?: loc\(.*\))?(?=[ \t\"]*$)", re.MULTILINE)
_QUOTING = re.compile(r"^[ \t]*>[ >]*", re.MULTILINE)


def holds_module(head: bytes) -> bool:
    return _BYTECODE in head or bool(_START.search(head.decode("utf-8", "replace").replace("\r", "\n")))


def is_portable(bytecode: bytes) -> bool:
    """Returns whether the bytecode is in StableHLO's versioned form, which later releases can read."""
    return bool(_PORTABLE.match(bytecode))


def bytecode_in(data: bytes) -> bytes | None:
    """Returns the MLIR bytecode that the data is, or that it holds as a serialized `jax.export`, or else None."""
    if data.startswith(_BYTECODE):
        return data
    # An export is a flatbuffer, in which the module follows its length. Those of its derivatives come before it.
    if not (starts := [match.start() for match in _PORTABLE.finditer(data)]):
        return None
    length = int.from_bytes(data[starts[-1] - _LENGTH_BYTES : starts[-1]], "little")
    return data[starts[-1] : starts[-1] + length]


def texts_in(text: str) -> Iterator[str]:
    """Yields the text of each module within a text.

    Blank lines stand for what came before the module, so that errors name the file's own lines.
    """
    lines_before = 0
    for part in _FENCE.split(text):
        if start := _START.search(part):
            module = _QUOTING.sub("", part[start.start() :]).replace("\N{NO-BREAK SPACE}", " ")
            end = max((match.end() for match in _LAST.finditer(module)), default=len(module))
            yield "\n" * (lines_before + part.count("\n", 0, start.start())) + module[:end]
        lines_before += part.count("\n")
