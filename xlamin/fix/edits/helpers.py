"""Copies a function of ours into the user's file, spelled with the names that the file already imports."""

import builtins

import libcst as cst
from libcst import matchers

from xlamin.fix.document import Document, NoEdit
from xlamin.fix.names import Names

# As helpers name them.
_MODULES = {"functools": "functools", "jax": "jax", "jnp": "jax.numpy", "lax": "jax.lax", "np": "numpy"}


def helper_for(document: Document, use: cst.CSTNode, source: str) -> tuple[cst.FunctionDef, list[str]]:
    """Returns the definition as it will stand above the top-level statement of its use, and the imports it lacks."""
    names, definition = Names(document, document.top_level(use)), cst.parse_statement(source)
    assert isinstance(definition, cst.FunctionDef)
    words = {cst.ensure_type(node, cst.Name).value for node in matchers.findall(definition, matchers.Name())}
    attributes = matchers.findall(definition, matchers.Attribute())
    variables = words - {cst.ensure_type(node, cst.Attribute).attr.value for node in attributes}
    for word in sorted(words & vars(builtins).keys()):
        if any(hasattr(each, "node") for each in document.scope(use).globals[word]):
            raise NoEdit(f"the file gives {word} another meaning than a helper needs")
    renamer = _Renamer(names, definition.name.value, variables - _MODULES.keys())
    return cst.ensure_type(definition.visit(renamer), cst.FunctionDef), names.imports


class _Renamer(cst.CSTTransformer):
    def __init__(self, names: Names, own_name: str, variables: set[str]) -> None:
        self._names, self._own_name, self._variables = names, own_name, variables

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.Name:
        return cst.Name(self._names.unused(self._own_name)) if original_node.value == self._own_name else updated_node

    def leave_Attribute(self, original_node: cst.Attribute, updated_node: cst.Attribute) -> cst.BaseExpression:
        if not (isinstance(module := original_node.value, cst.Name) and module.value in _MODULES):
            return updated_node
        spelled = self._names.spell(f"{_MODULES[module.value]}.{original_node.attr.value}")
        if (root := cst.Module([]).code_for_node(spelled).partition(".")[0]) in self._variables:
            raise NoEdit(f"the file imports {root}, a name that a helper needs for itself")
        return spelled
