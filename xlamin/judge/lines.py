"""Finds the line of the new version from which a difference comes."""

import difflib
import linecache
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import PurePath

from xlamin.program.edit import slice_for
from xlamin.program.graph import CONTROL_FLOW, Frame, Op, Program, Source, Value, walk
from xlamin.program.locations import is_users_file, source_of
from xlamin.program.pairing import form
from xlamin.program.sites import stack_of


def line_of_difference(before: Program, after: Program, output: int, around: Sequence[Program] = ()) -> Source | None:
    """Returns the first edited line among the ops that only one side has, or else the line of the first such op.

    For a derivative, `around` holds the two functions themselves, as it may have lost the ops of the edited file.
    """
    old_ops, new_ops = (_numbered(slice_for(each, [each.outputs[output]])) for each in (before, after))
    only_new = [op for number, op in new_ops.items() if number not in old_ops]
    only_old = [op for number, op in old_ops.items() if number not in new_ops]
    old, new = around or (before, after)
    old_paths, new_frames = {frame.path for frame in _frames(walk(old.ops))}, list(_frames(walk(new.ops)))
    old_path_of = {path: _counterpart(path, old_paths) for path in {frame.path for frame in new_frames}}
    edits = {path: _edits(was, path) for path, was in old_path_of.items() if was}
    for frame in _frames(only_new):
        if frame.line in edits.get(frame.path, {}).values():
            return source_of([frame], read_lines=True)
    for frame in _frames(only_old):
        for path, lines in edits.items():
            if old_path_of[path] == frame.path and frame.line in lines:
                return _source(path, lines[frame.line])
    # An edit such as `stop_gradient` leaves no op of its own. It stands between lines that do have some.
    for path, lines in edits.items():
        own = [frame.line for frame in new_frames if frame.path == path]
        for line in sorted(lines.values()):
            if min(own) - 1 <= line <= max(own) + 1:
                return _source(path, line)
    return next((op.source for op in [*only_new, *reversed(new_ops.values())] if op.source), None)


def _numbered(program: Program) -> dict[int, Op]:
    """Returns the ops by a number that is equal for those which compute the same from the same inputs."""
    numbers: dict[Value, object] = {}
    ops: dict[int, Op] = {}

    def visit(block: Sequence[Op]) -> None:
        for op in block:
            operands = tuple(numbers.get(value, value) for value in op.operands)
            if op.name in CONTROL_FLOW:
                for region in op.regions:
                    numbers.update({param: (operands, k) for k, param in enumerate(region.params)})
                    visit(region.ops)
                results = (numbers.get(value, value) for region in op.regions for value in region.results)
                number = hash((op.name, op.attrs, operands, *results))
            else:
                number = hash((form(op), operands))
            ops.setdefault(number, op)
            numbers.update({result: (number, k) for k, result in enumerate(op.results)})

    visit(program.ops)
    return ops


def _frames(ops: Iterable[Op]) -> Iterator[Frame]:
    return (frame for op in ops for frame in stack_of(op) if is_users_file(frame.path))


def _counterpart(path: str, others: set[str]) -> str | None:
    """Returns the other version's file that is most like this one."""
    named = [each for each in others if PurePath(each).name == PurePath(path).name]
    return min(named or others, key=lambda each: len(_edits(each, path)), default=None)


@cache
def _edits(old_path: str, new_path: str) -> dict[int, int]:
    """Maps each changed line of the old file to the line that took its place. New lines stand under negative keys."""
    old, new = ([line.strip() for line in linecache.getlines(path)] for path in (old_path, new_path))
    edits: dict[int, int] = {}
    for kind, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            edits |= {
                k + 1: min(new_start + k - old_start, max(new_start, new_end - 1)) + 1
                for k in range(old_start, old_end)
            }
            edits |= {-k - 1: k + 1 for k in range(new_start, new_end) if new[k] and not new[k].startswith("#")}
    return edits


def _source(path: str, line: int) -> Source | None:
    return source_of([Frame(path, "", line, 0, line, 0)], read_lines=True)
