"""Holds what an edit is made from, and the changes to a call that several edits share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import libcst as cst

from xlamin.capture.recording import Function, Replaced
from xlamin.fix.document import NoEdit
from xlamin.fix.sources import Sources
from xlamin.program.comparison import Setup
from xlamin.program.graph import Program

_TIGHT_EQUAL = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


@dataclass(frozen=True)
class Suspect:
    """Holds a jitted function, one of its Programs, and the files that it came from."""

    function: Function
    program: Program
    sources: Sources
    replaced: Sequence[Replaced] = ()
    gives_wrong_results: bool = False
    setup: Setup = field(default_factory=Setup)


def keyword_of(call: cst.Call, name: str) -> cst.Arg | None:
    return next((each for each in call.args if each.keyword and each.keyword.value == name), None)


def with_keyword(call: cst.Call, name: str, value: cst.BaseExpression) -> cst.Call:
    """Returns the call with this keyword argument.

    It replaces one of the same name, or else comes last, laid out as the other arguments are.
    """
    if old := keyword_of(call, name):
        return call.with_changes(args=[each.with_changes(value=value) if each is old else each for each in call.args])
    new = cst.Arg(value, cst.Name(name), _TIGHT_EQUAL)
    if not call.args:
        return call.with_changes(args=[new])
    *others, last = call.args
    if isinstance(last.comma, cst.Comma) and others and isinstance(others[-1].comma, cst.Comma):
        new = new.with_changes(comma=_like(last.comma, None))
        last = last.with_changes(comma=_like(others[-1].comma, last.comma))
    else:
        new = new.with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
        last = last.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_arg=cst.SimpleWhitespace(""))
    return call.with_changes(args=[*others, last, new])


def _like(layout: cst.Comma, commented: cst.Comma | None) -> cst.Comma:
    """Returns a comma with the line break of `layout`, and the comment of `commented`."""
    if not isinstance(space := layout.whitespace_after, cst.ParenthesizedWhitespace):
        return commented or layout
    line_end = getattr(commented and commented.whitespace_after, "first_line", cst.TrailingWhitespace())
    empty_lines = () if commented else space.empty_lines
    return layout.with_changes(whitespace_after=space.with_changes(first_line=line_end, empty_lines=empty_lines))


def literal(value: object) -> cst.BaseExpression:
    """Returns the value as an expression, with double quotes as formatters write them.

    No string of ours holds a quote, so all can be replaced.
    """
    return cst.parse_expression(repr(value).replace("'", '"'))


def require(condition: object, why: str) -> None:
    if not condition:
        raise NoEdit(why)
