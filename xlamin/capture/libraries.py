"""Finds the one call of a library that makes most of a Program, as a solver's call does."""

import re
from collections import Counter
from itertools import groupby, takewhile

from xlamin.capture.recording import LibraryCall
from xlamin.capture.stacks import package_of
from xlamin.program.graph import Frame, Program, Source, walk
from xlamin.program.locations import is_users_file

_MOST_VISITS = 3  # grad comes back to a line, and so does a checkpoint; more is a loop of the user's


def main_library_call(program: Program) -> LibraryCall | None:
    sources = [op.source for op in walk(program.ops) if op.source]
    calls: Counter[tuple[str, Frame]] = Counter()
    shown: dict[Frame, Source] = {}
    for source, count in Counter(sources).items():
        if call := _entry(source):
            calls[call] += count
            shown[call[1]] = source.without_stack
    for (library, line), count in calls.most_common(1):
        passes = {source: line in source.stack for source in set(sources)}
        visits = sum(is_within for is_within, _ in groupby(sources, key=passes.__getitem__))
        if count > len(sources) / 2 and visits <= _MOST_VISITS:
            return LibraryCall(library, shown[line])
    return None


def _entry(source: Source) -> tuple[str, Frame] | None:
    """Returns the library that the user's innermost line calls, and that line's frame, or None if it calls none."""
    inside = list(takewhile(lambda frame: not is_users_file(frame.path), source.stack))
    if len(inside) in (0, len(source.stack)):
        return None
    # The function that the line names may be under another library's decorator, as diffeqsolve is under filter_jit.
    words = re.findall(r"\w+", source.text)
    callee = next((frame for frame in reversed(inside) if frame.function in words), inside[-1])
    library = package_of(callee.path)
    return (library, source.stack[len(inside)]) if library else None
