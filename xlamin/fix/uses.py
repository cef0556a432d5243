"""Finds every use of a function in the user's files, also those that this run never made.

It goes by names, and errs toward finding too many: an attribute counts wherever it has the right name.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from xlamin.fix.document import Document
from xlamin.fix.sources import Sources

_LAUNCHERS = ("absl.app.run", "fire.Fire", "typer.run", "tyro.cli")  # each simply calls the function that it is given
_PLAIN_DECORATORS = ("builtins.", "click.", "hydra.main", "pytest.")
_AHEAD_OF_TIME = ("lower", "trace")


class Use(NamedTuple):
    document: Document
    node: cst.BaseExpression

    @property
    def call(self) -> cst.Call | None:
        """Returns the call, if the function is called here and not handed on."""
        parent = self.document.parent(self.node)
        return parent if isinstance(parent, cst.Call) and parent.func is self.node else None

    def __str__(self) -> str:
        return self.document.name_of(self.node)


def uses_of(document: Document, target: cst.BaseExpression, sources: Sources) -> list[Use]:
    """Returns the places that read what is bound to `target`, which is a name or an attribute."""
    if isinstance(target, cst.Attribute):
        return _as_member(document, target.attr.value, sources, target)
    name = cst.ensure_type(target, cst.Name)
    holder = document.parent(name) if isinstance(document.parent(name), cst.FunctionDef) else name
    owner = document.enclosing(holder, cst.FunctionDef | cst.ClassDef)
    own = set(document.bindings(name))
    uses = [Use(document, each) for each in document.variables() if each.value == name.value]
    uses = [use for use in uses if own.intersection(document.bindings(cst.ensure_type(use.node, cst.Name)))]
    if isinstance(owner, cst.ClassDef):
        return uses + _as_member(document, name.value, sources, name)
    if all(document.function_around(each) for each in own) and document.scope(name).globals[name.value] == set():
        return uses
    return uses + [use for other in sources.importing(document, name.value) for use in _as_imported(other, name.value)]


def _as_member(document: Document, name: str, sources: Sources, target: cst.CSTNode) -> list[Use]:
    """Returns the uses of any attribute of this name, other than `target` itself.

    An object may be handed to any file, so the files that this one imports count too.
    """
    documents = dict.fromkeys([document, *sources.importing(document, name), *sources.imported_by(document, name)])
    return [use for each in documents for use in _attributes(each, name) if use.node is not target]


def _attributes(document: Document, name: str) -> Iterator[Use]:
    for node in document.nodes():
        is_named = isinstance(node, cst.Attribute) and node.attr.value == name
        if is_named and not document.enclosing(node, cst.Import | cst.ImportFrom):
            yield Use(document, cst.ensure_type(node, cst.Attribute))


def _as_imported(document: Document, name: str) -> Iterator[Use]:
    yield from _attributes(document, name)
    aliases = (node for node in document.nodes() if isinstance(node, cst.ImportAlias) and node.evaluated_name == name)
    local_names = {name, *(alias.evaluated_alias for alias in aliases)}
    for variable in document.variables():
        if variable.value in local_names:
            bindings = document.bindings(variable)  # none after `import *`
            if not bindings or any(isinstance(each, cst.ImportFrom) for each in bindings):
                yield Use(document, variable)


def first_maybe_transformed(uses: Sequence[Use], sources: Sources) -> Use | None:
    """Returns a use that may run under jit, grad or the like, directly or through the functions that make it."""
    pending, followed = list(uses), set[cst.CSTNode]()
    for use in pending:  # which grows as it is read
        if not _is_plain_call(use):
            return use
        caller = use.document.function_around(use.node)
        if caller is None or caller in followed:
            continue
        if isinstance(caller, cst.Lambda) or not _is_called_by_name(use.document, caller):
            return use
        followed.add(caller)
        pending += uses_of(use.document, caller.name, sources)
    return None


def _is_plain_call(use: Use) -> bool:
    parent = use.document.parent(use.node)
    if isinstance(parent, cst.Arg):
        return use.document.meaning(getattr(use.document.parent(parent), "func", parent)) in _LAUNCHERS
    return use.call is not None or (isinstance(parent, cst.Attribute) and parent.attr.value in _AHEAD_OF_TIME)


def _is_called_by_name(document: Document, function: cst.FunctionDef) -> bool:
    """Returns whether the uses of the function's name show all the ways in which it is called."""
    decorators = (getattr(each.decorator, "func", each.decorator) for each in function.decorators)
    is_wrapped = not all(document.meaning(each).startswith(_PLAIN_DECORATORS) for each in decorators)
    return not is_wrapped and not function.name.value.startswith("__")
