"""Copies a function of ours into the user's file, spelled with the names that the file already imports."""

import builtins
from collections.abc import Callable
from typing import Any, NamedTuple

import libcst as cst
from libcst import matchers

from xlamin.fix.document import Document, NoEdit
from xlamin.fix.names import Names
from xlamin.fix.patch import Edit

# As helpers name them.
_MODULES = {"functools": "functools", "jax": "jax", "jnp": "jax.numpy", "lax": "jax.lax", "np": "numpy"}


class Helper(NamedTuple):
    """Holds a helper as it will stand above the top-level statement of its use."""

    name: cst.Name
    definitions: list[cst.FunctionDef]
    imports: list[str]

    def edit(self, document: Document, node: cst.CSTNode, rewrite: Callable[[Any], Any], why: str) -> Edit:
        return Edit(document, node, rewrite, why, self.imports, self.definitions)


def helper_for(document: Document, use: cst.CSTNode, source: str) -> Helper:
    """Returns the helper that `source` defines, renamed and spelled to fit the file above `use`.

    `source` defines the helper last, after the functions that it calls.
    """
    names, module = Names(document, document.top_level(use)), cst.parse_module(source)
    own = [cst.ensure_type(each, cst.FunctionDef).name.value for each in module.body]
    words = {cst.ensure_type(node, cst.Name).value for node in matchers.findall(module, matchers.Name())}
    attributes = matchers.findall(module, matchers.Attribute())
    variables = words - {cst.ensure_type(node, cst.Attribute).attr.value for node in attributes}
    for word in sorted(words & vars(builtins).keys()):
        if any(hasattr(each, "node") for each in document.scope(use).globals[word]):
            raise NoEdit(f"the file gives {word} another meaning than a helper needs")
    renamed = module.visit(_Renamer(names, own, variables - _MODULES.keys()))
    definitions = [cst.ensure_type(each, cst.FunctionDef) for each in renamed.body]
    return Helper(definitions[-1].name, definitions, names.imports)


class _Renamer(cst.CSTTransformer):
    def __init__(self, names: Names, own: list[str], variables: set[str]) -> None:
        self._names, self._variables = names, variables
        self._free_names = {name: names.unused(name) for name in own}

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.Name:
        return updated_node.with_changes(value=self._free_names.get(original_node.value, original_node.value))

    def leave_Attribute(self, original_node: cst.Attribute, updated_node: cst.Attribute) -> cst.BaseExpression:
        if not (isinstance(module := original_node.value, cst.Name) and module.value in _MODULES):
            return updated_node
        spelled = self._names.spell(f"{_MODULES[module.value]}.{original_node.attr.value}")
        if (root := cst.Module([]).code_for_node(spelled).partition(".")[0]) in self._variables:
            raise NoEdit(f"the file imports {root}, a name that a helper needs for itself")
        return spelled
