"""A call of a JAX function turned into one of a small helper that gives the same values."""

from functools import partial

import libcst as cst

from xlamin.baselines import Respelled
from xlamin.baselines.respellings.base import Call
from xlamin.fix.document import NoEdit
from xlamin.fix.edits.base import Suspect, require
from xlamin.fix.names import Names
from xlamin.fix.patch import Edit
from xlamin.program.graph import Op
from xlamin.program.sites import stack_of

_MODULES = {"jax": "jax", "jnp": "jax.numpy", "lax": "jax.lax", "np": "numpy"}  # as helpers name them


def edits(baseline: Respelled, suspect: Suspect) -> list[Edit]:
    """The ops of a gradient come from the line of the forward op, whose helper gives both."""
    calls = baseline.calls(suspect.program)
    require(calls, "it has no form as a Python function")
    made = (_respelled(op, call, suspect) for op, call in reversed(calls))
    return list({edit.node: edit for edit in made}.values())


def _respelled(op: Op, call: Call, suspect: Suspect) -> Edit:
    for document, node in suspect.sources.within(stack_of(op)[:1]):
        meaning = document.meaning(node.func) if isinstance(node, cst.Call) else ""
        if meaning.startswith("jax.") and meaning.rpartition(".")[2] in call.stands_for:
            names = Names(document, document.top_level(node))
            name = cst.Name(Names(document, node).unused(call.name))
            definition = cst.ensure_type(cst.parse_statement(call.source).visit(_Renamer(names)), cst.FunctionDef)
            rewrite = partial(cst.Call.with_changes, func=name)
            return Edit(document, node, rewrite, "this spelling", names.imports, definition.with_changes(name=name))
    raise NoEdit(f"the op does not come from a call of {' or '.join(call.stands_for) or 'its own'} in your files")


class _Renamer(cst.CSTTransformer):
    def __init__(self, names: Names) -> None:
        self._names = names

    def leave_Attribute(self, original_node: cst.Attribute, updated_node: cst.Attribute) -> cst.Attribute:
        if isinstance(module := original_node.value, cst.Name) and module.value in _MODULES:
            return updated_node.with_changes(value=self._names.spell(_MODULES[module.value]))
        return updated_node
