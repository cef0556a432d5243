"""Whether the source may read an argument after a call, on a path that a run of the script need not take."""

from collections.abc import Iterator

import libcst as cst
from libcst import matchers

from xlamin.fix.document import Document

_REFERENCE = matchers.Name() | matchers.Attribute() | matchers.Subscript()


def later_read(document: Document, call: cst.Call, argument: cst.BaseExpression) -> cst.CSTNode | None:
    """The first read before the name is bound again, within the calling function. Aliases are left to a real run."""
    for reference in _parts(argument):
        if not matchers.matches(reference, _REFERENCE):
            continue
        text = _text(document, reference)
        own = next(
            each for each in document.ancestors(call) if isinstance(each, cst.BaseSmallStatement | cst.BaseStatement)
        )
        after = (read for read in _reads(document, own, text) if document.start(read) > document.end(call))
        if not isinstance(own, cst.BaseCompoundStatement) and (read := next(after, None)):
            return read
        if isinstance(own, cst.Return) or _binds(document, own, text):
            continue
        for statement in _following(document, own):
            if read := next(_reads(document, statement, text), None):
                return read
            if _binds(document, statement, text):
                break
    return None


def _text(document: Document, node: cst.CSTNode) -> str:
    return document.module.code_for_node(node)


def _parts(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    if isinstance(node, cst.Tuple | cst.List | cst.Dict):
        for element in node.elements:
            yield from _parts(element.value)
    else:
        yield node


def _targets(statement: cst.CSTNode) -> Iterator[cst.CSTNode]:
    match statement:
        case cst.SimpleStatementLine():
            for each in statement.body:
                yield from _targets(each)
        case cst.Assign():
            for target in statement.targets:
                yield from _parts(target.target)
        case cst.AnnAssign() | cst.Del():
            yield from _parts(statement.target)
        case cst.BaseExpression():  # a for loop's
            yield from _parts(statement)


def _within(text: str, whole: str) -> bool:
    """Whether `text` is `whole` or a part of it, as `state.params` is of `state`."""
    return text == whole or text.startswith((f"{whole}.", f"{whole}["))


def _binds(document: Document, statement: cst.CSTNode, text: str) -> bool:
    return any(_within(text, _text(document, target)) for target in _targets(statement))


def _reads(document: Document, statement: cst.CSTNode, text: str) -> Iterator[cst.CSTNode]:
    bound = {
        target for each in (statement, *matchers.findall(statement, matchers.Assign())) for target in _targets(each)
    }
    for node in matchers.findall(statement, _REFERENCE):
        parent = document.parent(node)
        is_label = getattr(parent, "attr", None) is node or getattr(parent, "keyword", None) is node
        is_described = isinstance(parent, cst.Attribute) and parent.attr.value in ("shape", "dtype", "ndim", "size")
        if _text(document, node) == text and not (is_label or is_described or node in bound):
            yield node


def _following(document: Document, statement: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """What may run next, in order. After a loop's body come its next trip, and then what follows the loop."""
    inner = statement
    for outer in document.ancestors(statement):
        if isinstance(outer, cst.FunctionDef | cst.ClassDef):
            return
        if isinstance(outer, cst.Module | cst.BaseSuite | cst.SimpleStatementLine):
            body = list(outer.body)
            yield from body[body.index(inner) + 1 :]
        elif isinstance(outer, cst.For | cst.While) and inner is outer.body:
            if isinstance(outer, cst.For):
                yield outer.target
            yield from outer.body.body
        inner = outer
