"""Moves a jit out of the loop or the function that makes it anew, if it was the same program each time in this run."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import libcst as cst
from libcst import matchers

from xlamin.capture.recording import Function
from xlamin.fix.document import Document, NoEdit
from xlamin.fix.edits.base import require
from xlamin.fix.edits.jit import Jit
from xlamin.fix.names import Names
from xlamin.fix.patch import Edit
from xlamin.fix.sources import Sources

ASSUMPTION = "It assumes that nothing which the function reads, other than its arguments, changes between calls."
_WHY = "A jit that is made anew compiles anew, so this one is made once."
_MAY_CHANGE = "it reads {}, which may change each time; pass that as an argument"


def edits(function: Function, sources: Sources) -> list[Edit]:
    jit = Jit.of(function, sources)
    document, own = jit.document, jit.decorated or _assignment(jit) or jit.whole
    place, moved = _outermost_place(document, own)
    modules = {(signature.module, str(signature.arrays), str(signature.statics)) for signature in function.signatures}
    is_steady = len(modules) == len({each[1:] for each in modules}) and function.has_steady_constants is not False
    require(is_steady, "it captures a value that changes; pass that as an argument")
    require(not any(each.has_callbacks for each in function.variants), "its callbacks may capture what changes")
    for statement in moved:
        if statement is not jit.whole:
            require(not _is_conditional(document, statement, place), "it is made only on some branch")
        for name in _bound_by(statement):
            around = document.scope(place)[name]
            bindings = {each.node for each in (*around, *document.scope(statement)[name]) if hasattr(each, "node")}
            require(len(bindings) == 1, f"the name {name} has another use where the jit would go")
    removals = [Edit(document, each, lambda _: cst.RemoveFromParent()) for each in moved if each is not jit.whole]
    statements = [each for each in moved if isinstance(each, cst.BaseStatement)]
    if own is jit.whole:
        whole: Any = own
        variable = cst.Name(Names(document, own).unused("jitted"))
        assignment = cst.Assign([cst.AssignTarget(variable)], whole)
        statements.append(cst.SimpleStatementLine([assignment]))
        removals.append(Edit(document, own, lambda _: variable))
    return [Edit(document, place, lambda node: node, _WHY, preceding=statements), *removals]


def _is_conditional(document: Document, node: cst.CSTNode, place: cst.CSTNode) -> bool:
    branch = document.enclosing(node, cst.If | cst.Try | cst.With)
    return branch is not None and document.is_within(branch, place)


def _assignment(jit: Jit) -> cst.CSTNode | None:
    """Returns the line `name = jit(...)`, or None if the jit is written in another way."""
    line = jit.document.parent(assignment := jit.document.parent(jit.whole))
    is_plain = matchers.matches(assignment, matchers.Assign([matchers.AssignTarget(matchers.Name())]))
    return line if is_plain and isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1 else None


def _bound_by(statement: Any) -> list[str]:
    if isinstance(statement, cst.FunctionDef):
        return [statement.name.value]
    if matchers.matches(statement, matchers.SimpleStatementLine()):
        return [statement.body[0].targets[0].target.value]
    return []


def _outermost_place(document: Document, own: cst.CSTNode) -> tuple[cst.CSTNode, Sequence[cst.CSTNode]]:
    """Returns the outermost statement above which the jit can go, and all that has to move there."""
    found, why = None, "it is made in no loop or function"
    for outer in document.ancestors(own):
        if not isinstance(outer, cst.BaseStatement):
            continue
        moved, changing = _needs(document, own, outer)
        if changing:
            why = _MAY_CHANGE.format(changing)
            break
        if _repeats(document, own, outer) and not _is_method(document, outer):
            found = outer, moved
    if found is None:
        raise NoEdit(why)
    return found


def _repeats(document: Document, own: cst.CSTNode, outer: cst.CSTNode) -> bool:
    if isinstance(outer, cst.SimpleStatementLine):
        return any(isinstance(each, cst.BaseComp) for each in document.ancestors(own))
    return isinstance(outer, cst.For | cst.While | cst.FunctionDef | cst.ClassDef)


def _is_method(document: Document, statement: cst.CSTNode) -> bool:
    return any(isinstance(each, cst.ClassDef) for each in islice(document.ancestors(statement), 2))


def _needs(document: Document, own: cst.CSTNode, outer: cst.CSTNode) -> tuple[list[cst.CSTNode], str]:
    """Returns `own` with the definitions that must move with it above `outer`, and a name that forbids the move."""
    moved = [own]
    for each in moved:  # which grows as it is read
        for name in document.variables(each):
            is_read_at_once = document.function_around(name) is document.function_around(each)
            for binding in document.bindings(name):
                if any(document.is_within(binding, node) for node in moved):
                    continue
                if not document.is_within(binding, outer):
                    if is_read_at_once and document.start(binding) > document.start(outer):
                        return moved, name.value
                elif isinstance(binding, cst.FunctionDef) and not document.is_within(own, binding):
                    moved.append(binding)
                else:
                    return moved, name.value
    return sorted(moved, key=document.start), ""
