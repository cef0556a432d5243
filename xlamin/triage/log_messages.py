"""Finds the messages of JAX_LOG_COMPILES=1 among other output, in today's wording and that of jax 0.4."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from xlamin import limits

# A terminal may break a line anywhere, so messages are matched with all white space taken out.
_NOISE = re.compile(r"\x1b\[[\d;]*m|\b\w{1,40}\.py:\d+\s*$")  # colours, and the margin of rich's logging
_START = re.compile(r"(?=Compiling|Finished)")
_LONGEST_START = len("Compiling")
_COMPILING = re.compile(r"Compiling(.{1,300}?)(?:\(\d+\))?(?:for)?withglobalshapesandtypes(.*?)(?:Argumentmapping|$)")
_FINISHED = re.compile(
    r"Finished(XLAcompilationof|tracing(?:\+transforming)?)(.{1,300}?)(?:for(?:p?jit|pmap))?in(\d+\.?\d*(?:e-?\d+)?)sec"
)
_ARRAY = re.compile(r"(~?)(\w+(?:<\w+>)?\[[^][]*\])(,weak_type=True)?")
_PROCESS = re.compile(
    r"""
    rank[ =:_]*\d+ | process[ =:_]*\d+ | pid[ =:]*\d+   # torchrun, Ray, and formats of the user's own
    | ^\ *\d+:\                                         # srun --label
    | ^\[[\w/.,-]*\d[\w/.,-]*\](?<!\.\d\d\d\])(?<!\.\d{6}\])  # mpirun and kubectl, but not a clock
    | ^[\w.-]+\d\ +\|                                   # docker compose
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MOST_ARGUMENTS = 200
_LONGEST_PREFIX = 300


class Message(NamedTuple):
    process: str  # its label, where the launcher gives one
    event: Literal["compiling", "compiled", "traced"]
    function: str
    arrays: tuple[str, ...] = ()
    seconds: float = 0.0


def messages(path: Path) -> Iterator[Message]:
    """Yields the messages of a log in order, without holding the file in memory."""
    for process, text in _squeezed(path):
        if match := _COMPILING.match(text):
            arrays = _ARRAY.findall(match[2])[:_MOST_ARGUMENTS]
            types = tuple(f"~{type}" if tilde or weak else type for tilde, type, weak in arrays)
            yield Message(process, "compiling", _bare(match[1]), types)
        elif match := _FINISHED.match(text):
            event: Literal["compiled", "traced"] = "compiled" if match[1].startswith("XLA") else "traced"
            yield Message(process, event, _bare(match[2]), seconds=float(match[3]))


def _bare(name: str) -> str:
    return re.sub(r"^p?jit\((.*)\)$", r"\1", name)


def _squeezed(path: Path) -> Iterator[tuple[str, str]]:
    """Yields the label of the line on which each message starts, and its text up to the next, without white space."""
    limits.refuse_over(path.stat().st_size, limits.LOG_BYTES, "bytes in a log", "Give its first part.")
    process, pieces, length, previous, held = "", [""], 0, "", ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in iter(partial(file.readline, limits.LOG_LINE_CHARACTERS), ""):
            # The end of each line is held back, as it may be the start of a word that the next line finishes.
            parts = _START.split(held + "".join(_without_noise(line).split()))
            for position, part in enumerate(parts):
                if position:
                    yield process, "".join(pieces)
                    process = _label(previous if position == 1 and len(parts[0]) < len(held) else line)
                    pieces, length = [], 0
                if position == len(parts) - 1:
                    kept = max(len(part) - _LONGEST_START + 1, 1 if position else 0)
                    part, held = part[:kept], part[kept:]
                if length < limits.LOG_LINE_CHARACTERS:
                    pieces.append(part)
                    length += len(part) + 1
            previous = line
    yield process, "".join(pieces) + held


def _without_noise(line: str) -> str:
    return _NOISE.sub("", line) if "\x1b" in line or ".py:" in line[-_LONGEST_PREFIX:] else line


def _label(line: str) -> str:
    prefix = _START.split(_without_noise(line[:_LONGEST_PREFIX]), maxsplit=1)[0]
    return " ".join(_PROCESS.findall(prefix))
