"""Puts `unroll=` on a loop. It names the count that was measured, so that a longer loop does not compile for ever."""

from functools import partial

import libcst as cst

from xlamin.baselines.unrolled import Unrolled
from xlamin.fix.document import Document, NoEdit
from xlamin.fix.edits.base import Suspect, keyword_of, literal, require, with_keyword
from xlamin.fix.patch import Edit
from xlamin.program.graph import Op
from xlamin.program.shortening import full_length
from xlamin.program.sites import stack_of

_MOST_POSITIONAL = {"jax.lax.scan": 5, "jax.lax.fori_loop": 4}  # a further argument would be `unroll` itself
_SEARCHES = ("jax.numpy.searchsorted", "jax.numpy.digitize")  # which JAX lets its callers unroll
_WHY = "XLA compiles these ops worse inside a loop, so the loop is unrolled."


def edits(baseline: Unrolled, suspect: Suspect) -> list[Edit]:
    loops = sorted(baseline.loops(suspect.program), key=full_length)
    return list({edit.node: edit for edit in (_unrolled(loop, suspect) for loop in loops)}.values())


def _unrolled(loop: Op, suspect: Suspect) -> Edit:
    for document, call in suspect.sources.within(stack_of(loop)[:1]):
        if isinstance(call, cst.Call) and (meaning := document.meaning(call.func)) in _MOST_POSITIONAL:
            positional = [each.value for each in call.args if not each.keyword]
            is_open = any(each.star for each in call.args) or len(positional) > _MOST_POSITIONAL[meaning]
            require(not is_open and not keyword_of(call, "unroll"), "the loop may be given unroll already")
            count = literal(full_length(loop))
            if meaning.endswith("fori_loop"):
                bounds = [
                    *positional[:2],
                    *(each.value for name in ("lower", "upper") if (each := keyword_of(call, name))),
                ]
                count = _if_static(document, bounds, count)
            return Edit(document, call, partial(with_keyword, name="unroll", value=count), _WHY)
        if isinstance(call, cst.Call) and document.meaning(call.func) in _SEARCHES:
            require(not any(each.star for each in call.args) and not keyword_of(call, "method"), "it has a method")
            return Edit(document, call, partial(with_keyword, name="method", value=literal("scan_unrolled")), _WHY)
    raise NoEdit("the loop is no lax.scan or lax.fori_loop in your files")


def _if_static(document: Document, bounds: list[cst.BaseExpression], count: cst.BaseExpression) -> cst.BaseExpression:
    """Returns the value for `unroll`: the count, behind an isinstance test of each bound that may be traced.

    fori_loop refuses `unroll` where a bound is traced, as a parameter may be in another use.
    """
    doubtful = [bound for bound in bounds if not _is_static(document, bound)]
    if not doubtful:
        return count
    require(all(isinstance(each, cst.Name | cst.Attribute) for each in doubtful), "the loop's bounds may be traced")
    code = document.module.code_for_node
    tests = " and ".join(f"isinstance({code(bound)}, int)" for bound in doubtful)
    return cst.parse_expression(f"{code(count)} if {tests} else None")


def _is_static(document: Document, node: cst.CSTNode) -> bool:
    """Returns whether the expression is made of literals, shapes, lengths, and names that are bound only to those."""
    match node:
        case cst.Integer() | cst.Subscript(value=cst.Attribute(attr=cst.Name("shape"))):
            return True
        case cst.Attribute(attr=cst.Name("size" | "ndim")):
            return True
        case cst.Call():
            return document.meaning(node.func) in ("builtins.len", "builtins.int")
        case cst.UnaryOperation():
            return _is_static(document, node.expression)
        case cst.BinaryOperation():
            return _is_static(document, node.left) and _is_static(document, node.right)
        case cst.Name():
            values = [document.value_bound_to(each) for each in document.bindings(node)]
            is_bound_before = len(values) == 1 and values[0] is not None and not document.is_within(node, values[0])
            return is_bound_before and _is_static(document, values[0] or node)
    return False
