"""Has a `cond` or a `switch` compute all its branches and select one, which is what `vmap` makes of it."""

from functools import partial

import libcst as cst

from xlamin.baselines.helper_source import source_of, under_jit
from xlamin.baselines.select import Select
from xlamin.fix.document import NoEdit
from xlamin.fix.edits.base import Suspect, require
from xlamin.fix.edits.helpers import helper_for
from xlamin.fix.patch import Edit
from xlamin.program.graph import CASE, Op, walk
from xlamin.program.sites import stack_of

_WHY = "For branches as cheap as these, XLA's conditional costs more than computing them all."
_HELPER = '''\
def {name}_by_select({index}, *rest, **options):
    """Computes `lax.{name}` by running every branch and selecting one result."""

    def choose({index}):
        return lax.{name}({index}, *rest, **options)

    if not (isinstance({index}, jax.core.Tracer) and under_jit()):
        return choose({index})
    # A branch that is not taken may hold a loop that would not end, or a callback that must not run.
    traced, results = jax.make_jaxpr(choose, return_shape=True)({index})
    if traced.effects or not jax.tree.leaves(results) or any(op in str(traced) for op in ("while", "callback")):
        return choose({index})
    # Under vmap, JAX itself turns the conditional into a select.
    return jax.tree.map(lambda x: x[0], jax.vmap(choose)({index}[None]))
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
            helper = helper_for(document, node, f"{source_of(under_jit)}\n\n{source}")
            return helper.edit(document, node, partial(cst.Call.with_changes, func=helper.name), _WHY)
    raise NoEdit("the branch is no lax.cond or lax.switch in your files")
