"""Writes into the source the very helper that the tracer has measured at a call site."""

import libcst as cst
from libcst import matchers

from xlamin.baselines.rewritten import Rewritten
from xlamin.capture.tracing import OWN_FUNCTION, CallSite
from xlamin.fix.document import Document
from xlamin.fix.edits.base import Suspect, require
from xlamin.fix.edits.helpers import helper_for
from xlamin.fix.patch import Edit


def edits(baseline: Rewritten, suspect: Suspect) -> list[Edit]:
    has_callbacks = any(each.has_callbacks for each in suspect.function.variants)
    require(not has_callbacks, "its host callbacks could then run more often, or in another order")
    pairs = zip(baseline.substitutions, baseline.rewrites)
    return [_edit(site, each.helper, rewrite.cause, suspect) for each, rewrite in pairs for site in each.sites]


def _edit(site: CallSite, source: str, why: str, suspect: Suspect) -> Edit:
    document, node = suspect.sources.find(site.frame)
    name = _callee(document, node, site.function)
    require(document.function_around(name), "the call is made before the function is traced, so no edit can be tried")
    helper = helper_for(document, name, source)

    def rewrite(old: cst.BaseExpression) -> cst.BaseExpression:
        return cst.Call(helper.name, [cst.Arg(old)]) if site.function == OWN_FUNCTION else helper.name

    return helper.edit(document, name, rewrite, why)


def _callee(document: Document, node: cst.CSTNode, function: str) -> cst.CSTNode:
    """Returns the name of the function within the expression, which may call it or pass it on, as to `partial`."""
    if isinstance(node, cst.Call) and function in (document.meaning(node.func), OWN_FUNCTION):
        require(document.meaning(node.func) and not isinstance(node.func, cst.Call), "the call has no plain name")
        return node.func
    names = matchers.findall(node, matchers.Name() | matchers.Attribute())
    found = [each for each in names if document.meaning(each) == function]
    require(len(found) == 1, f"the line does not name {function} just once")
    return found[0]
