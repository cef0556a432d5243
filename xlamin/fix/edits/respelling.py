"""Writes an equal spelling into the source, where the op comes from the user's own call and a helper can take that."""

from functools import partial

import libcst as cst

from xlamin.baselines.helper_source import source_of
from xlamin.baselines.respelled import Respelled
from xlamin.baselines.respellings.base import DropIn
from xlamin.fix.document import NoEdit
from xlamin.fix.edits.base import Suspect, require
from xlamin.fix.edits.helpers import helper_for
from xlamin.fix.patch import Edit
from xlamin.program.graph import Op
from xlamin.program.sites import stack_of


def edits(baseline: Respelled, suspect: Suspect) -> list[Edit]:
    """Returns one edit for each call of the user's that a helper replaces.

    The ops of a gradient come from the line of the forward op, whose helper gives both.
    """
    calls = reversed(baseline.calls(suspect.program))
    made = [_respelled(op, call.drop_in, suspect) for op, call in calls if call.drop_in]
    require(made, "no one call of yours stands for that form")
    return list({edit.node: edit for edit in made}.values())


def _respelled(op: Op, drop_in: DropIn, suspect: Suspect) -> Edit:
    for document, node in suspect.sources.within(stack_of(op)[:1]):
        if isinstance(node, cst.Call) and document.meaning(node.func) == drop_in.stands_for:
            helper = helper_for(document, node, source_of(drop_in.helper))
            return helper.edit(document, node, partial(cst.Call.with_changes, func=helper.name), drop_in.cause)
    raise NoEdit(f"the op does not come from a call of {drop_in.stands_for} in your files")
