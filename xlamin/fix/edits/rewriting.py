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
    require(not suspect.function.callbacks, "its host callbacks could then run more often, or in another order")
    return [_edit(site, each.helper, suspect) for each in baseline.substitutions for site in each.sites]


def _edit(site: CallSite, source: str, suspect: Suspect) -> Edit:
    document, node = suspect.sources.find(site.frame)
    name = _callee(document, node, site.function)
    helper, imports = helper_for(document, name, source)

    def rewrite(old: cst.BaseExpression) -> cst.BaseExpression:
        return cst.Call(helper.name, [cst.Arg(old)]) if site.function == OWN_FUNCTION else helper.name

    return Edit(document, name, rewrite, "this spelling", imports, helper, needs_tracing=True)


def _callee(document: Document, node: cst.CSTNode, function: str) -> cst.CSTNode:
    """Returns the name of the function within the expression, which may call it or pass it on, as to `partial`."""
    if isinstance(node, cst.Call) and function in (document.meaning(node.func), OWN_FUNCTION):
        require(document.meaning(node.func) and not isinstance(node.func, cst.Call), "the call has no plain name")
        return node.func
    names = matchers.findall(node, matchers.Name() | matchers.Attribute())
    found = [each for each in names if document.meaning(each) == function]
    require(len(found) == 1, f"the line does not name {function} just once")
    return found[0]
