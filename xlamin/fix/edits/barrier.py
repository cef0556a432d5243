"""Puts `optimization_barrier` around an expression.

The barrier turns whatever it is given into a JAX array, so a NumPy float64 would lose half its digits. Unless the
expression gives a JAX array in every use, the edit calls a helper that leaves other values alone.
"""

from functools import partial
from typing import Any

import libcst as cst

from xlamin.baselines.barrier import Barrier
from xlamin.fix.document import Document
from xlamin.fix.edits.base import Suspect, require
from xlamin.fix.edits.helpers import helper_for
from xlamin.fix.names import Names
from xlamin.fix.patch import Edit

_COMPUTING = cst.Call | cst.BinaryOperation | cst.UnaryOperation | cst.Comparison | cst.Subscript | cst.Attribute
_GIVING_ARRAYS = ("jax.numpy.", "jax.nn.", "jax.lax.top_k", "jax.lax.sort", "jax.lax.conv_general", "jax.lax.dynamic_")
_WHY = "The barrier keeps XLA from fusing this value into the ops that read it."
_HELPER = '''\
def barrier(value):
    """Puts `optimization_barrier` on traced arrays. It would turn any other value into a JAX array."""
    if type(value) in (tuple, list):
        return type(value)(map(barrier, value))
    return lax.optimization_barrier(value) if isinstance(value, jax.core.Tracer) else value
'''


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
    callee = document.meaning(node.func) if isinstance(node, cst.Call) else None
    if callee and callee.startswith(_GIVING_ARRAYS):
        names = Names(document, node)
        rewrite = partial(_wrapped, names.spell("jax.lax.optimization_barrier"))
        return Edit(document, node, rewrite, _WHY, names.imports)
    helper = helper_for(document, node, _HELPER)
    wrap = _then_reassigned if isinstance(node, cst.AugAssign) else _wrapped
    return helper.edit(document, node, partial(wrap, helper.name), _WHY)


def _wrapped(barrier: cst.BaseExpression, node: Any) -> Any:
    if not node.lpar:
        return cst.Call(barrier, [cst.Arg(node)])
    # Its parentheses become those of the call, with any line breaks and comments within them.
    inner = node.with_changes(lpar=node.lpar[1:], rpar=node.rpar[:-1])
    argument = cst.Arg(inner, whitespace_after_arg=node.rpar[-1].whitespace_before)
    return cst.Call(barrier, [argument], whitespace_before_args=node.lpar[0].whitespace_after)


def _then_reassigned(barrier: cst.BaseExpression, node: Any) -> Any:
    """Turns `x += y` into `x += y; x = barrier(x)`. On a NumPy array the statement must go on working in place."""
    again = cst.Assign([cst.AssignTarget(node.target)], _wrapped(barrier, node.target), node.semicolon)
    return cst.FlattenSentinel([node.with_changes(semicolon=cst.MaybeSentinel.DEFAULT), again])
