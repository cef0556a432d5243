"""`unroll=` on a loop."""

from functools import partial

import libcst as cst

from xlamin.baselines import Unrolled
from xlamin.fix.document import NoEdit
from xlamin.fix.edits.base import Suspect, literal, with_keyword
from xlamin.fix.patch import Edit
from xlamin.program.graph import Op
from xlamin.program.sites import stack_of

_LOOPS = ("jax.lax.scan", "jax.lax.fori_loop")


def edits(baseline: Unrolled, suspect: Suspect) -> list[Edit]:
    return list(
        {edit.node: edit for edit in (_unrolled(op, suspect) for op in baseline.loops(suspect.program))}.values()
    )


def _unrolled(loop: Op, suspect: Suspect) -> Edit:
    for document, node in suspect.sources.within(stack_of(loop)[:1]):
        if isinstance(node, cst.Call) and document.meaning(node.func) in _LOOPS:
            return Edit(document, node, partial(with_keyword, name="unroll", value=literal(True)), "unrolling")
    raise NoEdit("the loop is no lax.scan or lax.fori_loop in your files")
