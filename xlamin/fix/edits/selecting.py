"""Has a `cond` or a `switch` compute all its branches and select one, which is what `vmap` makes of it."""

from functools import partial

import libcst as cst

from xlamin.baselines.select import Select
from xlamin.fix.document import NoEdit
from xlamin.fix.edits.base import Suspect, require
from xlamin.fix.edits.helpers import helper_for
from xlamin.fix.patch import Edit
from xlamin.program.graph import CASE, Op, walk
from xlamin.program.sites import stack_of

# A branch that is not taken may hold a loop that would not end, or a callback that must not run.
_HELPER = '''\
def {name}_by_select({index}, *rest, **options):
    """`lax.{name}`, which under jit computes every branch unless one has a loop or a side effect."""
    usual = lambda {index}: lax.{name}({index}, *rest, **options)
    if not isinstance({index}, jax.core.Tracer):
        return usual({index})
    traced, results = jax.make_jaxpr(usual, return_shape=True)({index})
    if traced.effects or not jax.tree.leaves(results) or any(word in str(traced) for word in ("while", "callback")):
        return usual({index})
    return jax.tree.map(lambda x: x[0], jax.vmap(usual)({index}[None]))
'''
_SOURCES = {
    "jax.lax.cond": _HELPER.format(name="cond", index="pred"),
    "jax.lax.switch": _HELPER.format(name="switch", index="index"),
}


def edits(baseline: Select, suspect: Suspect) -> list[Edit]:
    made = (_selected(op, suspect) for op in walk(suspect.program.ops) if op.name == CASE)
    found = list({edit.node: edit for edit in made}.values())
    require(found, "it has no branch")
    return found


def _selected(case: Op, suspect: Suspect) -> Edit:
    for document, node in suspect.sources.within(stack_of(case)[:1]):
        if isinstance(node, cst.Call) and (source := _SOURCES.get(document.meaning(node.func))):
            helper, imports = helper_for(document, node, source)
            rewrite = partial(cst.Call.with_changes, func=helper.name)
            return Edit(document, node, rewrite, "the select", imports, helper, needs_tracing=True)
    raise NoEdit("the branch is no lax.cond or lax.switch in your files")
