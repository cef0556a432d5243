"""A jit moved out of the loop or the function that makes it anew, if it uses nothing that changes there."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import libcst as cst
from libcst import matchers
from libcst.helpers import get_full_name_for_node

from xlamin.capture.recording import Function
from xlamin.fix.document import Document, NoEdit, Sources
from xlamin.fix.edits.base import require
from xlamin.fix.edits.jit import Jit
from xlamin.fix.names import Names
from xlamin.fix.patch import Edit

_WHAT = "making the jit once"


def edits(function: Function, sources: Sources) -> list[Edit]:
    jit = Jit.of(function, sources)
    document, own = jit.document, jit.decorated or _assignment(jit) or jit.whole
    place, moved = _outermost_place(document, own)
    programs = {(signature.module, str(signature.arrays), str(signature.statics)) for signature in function.signatures}
    require(
        len(programs) == len({each[1:] for each in programs}),
        "it captures a value that changes; pass that as an argument",
    )
    for statement in moved:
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
    return [Edit(document, place, lambda node: node, _WHAT, preceding=statements), *removals]


def _assignment(jit: Jit) -> cst.CSTNode | None:
    """The line `name = jit(...)`."""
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
    """The statement to put it above, and all that has to move there."""
    found, why = None, "it is made in no loop or function"
    for outer in document.ancestors(own):
        if not isinstance(outer, cst.BaseStatement):
            continue
        moved, changing = _needs(document, own, outer)
        if changing:
            why = f"it uses {changing}, which may change each time; pass that as an argument"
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
    """`own` with the definitions that it uses from within `outer`, and the first other name that it uses from there."""
    moved, is_called = [own], isinstance(outer, cst.FunctionDef | cst.ClassDef)
    for each in moved:
        for name, binding in _free(document, each):
            if binding not in moved and outer in document.ancestors(binding):
                if not isinstance(binding, cst.FunctionDef) or binding in document.ancestors(own):
                    return moved, name
                moved.append(binding)
            elif not isinstance(binding, cst.Import | cst.ImportFrom) and (
                _is_mutated(document, name) or (is_called and _is_rebound(document, binding, name))
            ):
                return moved, name
    return sorted(moved, key=document.start), ""


def _is_mutated(document: Document, name: str) -> bool:
    """Whether the file assigns to an element or an attribute of it."""
    targets = (each.target for each in document.nodes() if isinstance(each, cst.AssignTarget | cst.AugAssign))
    parts = (each for each in targets if isinstance(each, cst.Subscript | cst.Attribute))
    return any((get_full_name_for_node(each) or "").partition(".")[0] == name for each in parts)


def _is_rebound(document: Document, binding: cst.CSTNode, name: str) -> bool:
    """Whether it may have another value in the next call of a function that reads it."""
    in_loop = any(isinstance(each, cst.For | cst.While) for each in document.ancestors(binding))
    return in_loop or len(document.scope(binding)[name]) > 1


def _free(document: Document, node: cst.CSTNode) -> Iterator[tuple[str, cst.CSTNode]]:
    """The names that it reads and does not bind, each with every place that binds it."""
    for name in matchers.findall(node, matchers.Name()):
        parent = document.parent(name)
        if getattr(parent, "attr", None) is name or getattr(parent, "keyword", None) is name:
            continue
        # Every binding in its scope, as one below the jit is that of the loop's next trip.
        for binding in document.scope(name)[cst.ensure_type(name, cst.Name).value]:
            if hasattr(binding, "node") and node not in (binding.node, *document.ancestors(binding.node)):
                yield binding.name, binding.node
