"""Writes an equal spelling into the source: at the op's own call where it has a helper for that, or else at the jit."""

from contextlib import suppress
from functools import partial

import libcst as cst

from xlamin.baselines.respelled import Respelled
from xlamin.baselines.respellings.base import Call
from xlamin.fix.document import NoEdit
from xlamin.fix.edits.base import Suspect, require
from xlamin.fix.edits.helpers import helper_for
from xlamin.fix.edits.jit import Jit
from xlamin.fix.edits.swapping import decorator_source
from xlamin.fix.patch import Edit
from xlamin.program.graph import Op
from xlamin.program.sites import stack_of


def edits(baseline: Respelled, suspect: Suspect) -> list[Edit]:
    calls = baseline.calls(suspect.program)
    require(calls, "it moves several ops into a loop. Write that with lax.map")
    with suppress(NoEdit):  # the ops of a gradient come from the line of the forward op, whose helper gives both
        if made := [_respelled(op, call, suspect) for op, call in reversed(calls) if call.stands_for]:
            return list({edit.node: edit for edit in made}.values())
    jit = Jit.of(suspect.function, suspect.sources)
    return [jit.with_decorator(decorator_source(calls, suspect.program), "this spelling")]


def _respelled(op: Op, call: Call, suspect: Suspect) -> Edit:
    for document, node in suspect.sources.within(stack_of(op)[:1]):
        if isinstance(node, cst.Call) and document.meaning(node.func) == call.stands_for:
            helper, imports = helper_for(document, node, call.source)
            rewrite = partial(cst.Call.with_changes, func=helper.name)
            return Edit(document, node, rewrite, "this spelling", imports, helper, needs_tracing=True)
    raise NoEdit(f"the op does not come from a call of {call.stands_for} in your files")
