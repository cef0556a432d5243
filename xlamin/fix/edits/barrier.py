"""`optimization_barrier` around an expression."""

from functools import partial
from typing import Any

import libcst as cst

from xlamin.baselines import Barrier
from xlamin.fix.document import Document
from xlamin.fix.edits.base import Suspect, require
from xlamin.fix.names import Names
from xlamin.fix.patch import Edit

_COMPUTING = cst.Call | cst.BinaryOperation | cst.UnaryOperation | cst.Comparison | cst.Subscript | cst.Attribute


def edits(baseline: Barrier, suspect: Suspect) -> list[Edit]:
    frames = dict.fromkeys(baseline.expressions(suspect.program))
    require(frames, "no expression of yours gives the value")
    return [around(*suspect.sources.find(frame)) for frame in frames]


def can_wrap(document: Document, node: cst.CSTNode) -> bool:
    if isinstance(node, cst.AugAssign):
        return isinstance(node.target, cst.Name)
    return isinstance(node, _COMPUTING) and not isinstance(document.parent(node), cst.AssignTarget | cst.Expr)


def around(document: Document, node: cst.CSTNode) -> Edit:
    require(can_wrap(document, node), "the expression cannot be wrapped")
    names = Names(document, node)
    rewrite = _reassigned if isinstance(node, cst.AugAssign) else _wrapped
    barrier = names.spell("jax.lax.optimization_barrier")
    return Edit(document, node, partial(rewrite, barrier), "the barrier", names.imports)


def _wrapped(barrier: cst.BaseExpression, node: Any) -> cst.Call:
    if not node.lpar:
        return cst.Call(barrier, [cst.Arg(node)])
    # Its parentheses become those of the call, with any line breaks and comments within them.
    inner = node.with_changes(lpar=node.lpar[1:], rpar=node.rpar[:-1])
    argument = cst.Arg(inner, whitespace_after_arg=node.rpar[-1].whitespace_before)
    return cst.Call(barrier, [argument], whitespace_before_args=node.lpar[0].whitespace_after)


def _reassigned(barrier: cst.BaseExpression, node: cst.AugAssign) -> cst.Assign:
    """`x += y` becomes `x = barrier(x + y)`."""
    operator, value = getattr(cst, type(node.operator).__name__.removesuffix("Assign"))(), node.value
    if not value.lpar and not isinstance(value, cst.Name | cst.Call | cst.Attribute | cst.Subscript | cst.BaseNumber):
        value = value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    result = _wrapped(barrier, cst.BinaryOperation(node.target, operator, value))
    return cst.Assign([cst.AssignTarget(node.target)], result, node.semicolon)
