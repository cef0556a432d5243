"""Finds in the user's source the lines that made a call's arguments."""

import ast
import linecache
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePath

from xlamin.program.graph import Frame, Source

_LONGEST_LINE = 200


def made_at(call: Frame, names: Mapping[int | str, str]) -> dict[str, Source]:
    """Returns the place of the last assignment before the call, for each argument that is a plain variable.

    `names` gives the parameter for each position and keyword. A variable that went into that assignment, as `gain` goes
    into `sensor = Sensor(gain)`, is listed too, as "sensor.gain".
    """
    scope = _scope(call)
    span = call.line, call.column, call.end_line, call.end_column
    calls = (node for node in ast.walk(scope) if isinstance(node, ast.Call))
    node = next((c for c in calls if (c.lineno, c.col_offset, c.end_lineno, c.end_col_offset) == span), None)
    if node is None:
        return {}
    found = {}
    for key, value in _arguments(node).items():
        if key in names and (assignment := _last_assignment(scope, value, call.line)):
            found[names[key]] = line_of(call.path, assignment.lineno)
            if isinstance(assignment.value, ast.Dict):
                entries = zip(assignment.value.keys, assignment.value.values)
                keyed = ((entry.value, each) for entry, each in entries if isinstance(entry, ast.Constant))
                found |= {f"{names[key]}[{entry!r}]": line_of(call.path, each.lineno) for entry, each in keyed}
            parts = _arguments(assignment.value) if isinstance(assignment.value, ast.Call) else {}
            for field, part in parts.items():
                if isinstance(part, ast.Name) and (earlier := _last_assignment(scope, part, assignment.lineno)):
                    name = field if isinstance(field, str) else part.id
                    found[f"{names[key]}.{name}"] = line_of(call.path, earlier.lineno)
    return found


def line_of(path: str, line: int) -> Source:
    return Source(PurePath(path).name, line, "", linecache.getline(path, line).strip()[:_LONGEST_LINE])


def _arguments(call: ast.Call) -> dict[int | str, ast.expr]:
    given: dict[int | str, ast.expr] = {each.arg: each.value for each in call.keywords if each.arg}
    if not any(isinstance(each, ast.Starred) for each in call.args):
        given.update(enumerate(call.args))
    return given


def _last_assignment(scope: ast.AST, variable: ast.expr, before: int) -> ast.Assign | None:
    if not isinstance(variable, ast.Name):
        return None
    assignments = (
        node
        for node in ast.walk(scope)
        if isinstance(node, ast.Assign) and (node.end_lineno or 0) < before
        for target in node.targets
        for name in ast.walk(target)
        if isinstance(name, ast.Name) and name.id == variable.id and isinstance(name.ctx, ast.Store)
    )
    # An update such as `params = apply_updates(params, steps)` hands on what an earlier line has made.
    fresh = (
        node
        for node in assignments
        if not any(getattr(each, "id", None) == variable.id for each in ast.walk(node.value))
    )
    return max(fresh, key=lambda node: node.lineno, default=None)


def _scope(call: Frame) -> ast.AST:
    """Returns the innermost function around the call, or else the module without its definitions."""
    module = _parsed("".join(linecache.getlines(call.path)))
    functions = (node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
    around = [each for each in functions if each.lineno < call.line <= (each.end_lineno or 0)]
    statements = [each for each in module.body if not isinstance(each, ast.FunctionDef | ast.ClassDef)]
    return max(around, key=lambda each: each.lineno) if around else ast.Module(statements, [])


@lru_cache(maxsize=4)
def _parsed(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # a notebook's cell may hold magics
        return ast.Module([], [])
