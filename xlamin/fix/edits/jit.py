"""Finds the user's own spelling of `jax.jit`, and gives it a further keyword."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import libcst as cst

from xlamin.capture.recording import Function
from xlamin.fix.document import Document, NoEdit
from xlamin.fix.edits.base import keyword_of, require, with_keyword
from xlamin.fix.names import Names
from xlamin.fix.patch import Edit
from xlamin.fix.sources import Sources
from xlamin.fix.uses import Use, uses_of

_DONATION = ("donate_argnums", "donate_argnames")
_KEYWORDS = {
    "jax.jit": (*_DONATION, "compiler_options"),
    "jax.experimental.pjit.pjit": (*_DONATION, "compiler_options"),
    "flax.nnx.jit": _DONATION,
    "equinox.filter_jit": ("donate",),
}


@dataclass(frozen=True)
class Jit:
    """Stands for `@jit`, `@jit(...)`, `@partial(jit, ...)` or `jit(f, ...)` in a file of the user's."""

    document: Document
    node: cst.CSTNode  # that takes jit's keywords
    whole: Any  # the expression whose value is the jitted function, or the decorator's
    maker: str  # such as "jax.jit" or "equinox.filter_jit"

    @classmethod
    def of(cls, function: Function, sources: Sources) -> "Jit":
        for document, whole in sources.within(function.source.stack[:1] if function.source else ()):
            node = whole
            while isinstance(node, cst.Call) and isinstance(node.func, cst.Call):  # partial(jit, ...)(f)
                node = node.func
            callee = node.func if isinstance(node, cst.Call) else node
            if isinstance(node, cst.Call) and node.args and document.meaning(callee) == "functools.partial":
                callee = node.args[0].value
            if document.meaning(callee).endswith("jit"):
                return cls(document, node, whole, document.meaning(callee))
        raise NoEdit("its jit is not written in your files")

    @property
    def decorated(self) -> cst.FunctionDef | None:
        definition = self.document.parent(self._decorator) if isinstance(self._decorator, cst.Decorator) else None
        return definition if isinstance(definition, cst.FunctionDef) else None

    def uses(self, sources: Sources) -> list[Use]:
        """Returns every place in the user's files that reads the jitted function."""
        if definition := self.decorated:
            require(definition.decorators[0].decorator is self.node, "another decorator wraps the jitted function")
            return uses_of(self.document, definition.name, sources)
        holder = self.document.parent(self.whole)
        if isinstance(holder, cst.Assign) and all(
            isinstance(each.target, cst.Name | cst.Attribute) for each in holder.targets
        ):
            return [use for each in holder.targets for use in uses_of(self.document, each.target, sources)]
        return [Use(self.document, self.whole)]

    @property
    def _decorator(self) -> cst.CSTNode | None:
        return self.document.parent(self.node)

    def keyword(self, name: str) -> cst.BaseExpression | None:
        argument = keyword_of(self.node, name) if isinstance(self.node, cst.Call) else None
        return argument.value if argument else None

    def with_keyword(self, name: str, value: cst.BaseExpression, why: str) -> Edit:
        require(name in _KEYWORDS.get(self.maker, ()), f"{self.maker} is not known to take {name}")
        is_open = isinstance(self.node, cst.Call) and any(each.star for each in self.node.args)
        require(not is_open, f"its jit takes * or ** arguments, which may hold {name}")
        names = Names(self.document, self.node)
        as_call: Callable[[cst.BaseExpression], cst.Call]
        if isinstance(self.node, cst.Call):
            as_call = lambda node: cst.ensure_type(node, cst.Call)  # noqa: E731
        else:
            as_call = partial(_called, names.spell("functools.partial"))
        return Edit(self.document, self.node, lambda n: with_keyword(as_call(n), name, value), why, names.imports)


def _called(function: cst.BaseExpression, argument: Any) -> Any:
    return cst.Call(function, [cst.Arg(argument)])
