"""The user's own spelling of `jax.jit`, and a further keyword for it or a decorator beneath it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import libcst as cst

from xlamin.capture.recording import Function
from xlamin.fix.document import Document, NoEdit
from xlamin.fix.edits.base import keyword_of, require, with_keyword
from xlamin.fix.edits.helpers import helper_for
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

    def with_decorator(self, source: str, what: str) -> Edit:
        """Returns the edit that wraps the function in this helper before it is jitted."""
        require(self.maker == "jax.jit", f"{self.maker} may let its function change or return more than arrays")
        helper, imports = helper_for(self.document, self.node, source)
        node: cst.CSTNode
        if definition := self.decorated:
            node, rewrite = definition, partial(_decorated, definition.decorators.index(self._decorator), helper.name)
        else:
            is_plain = isinstance(self.whole, cst.Call) and self.whole.args and not self.whole.args[0].star
            require(is_plain and not self.whole.args[0].keyword, "its jit does not take the function first")
            node, rewrite = self.whole.args[0].value, partial(_called, helper.name)
        return Edit(self.document, node, rewrite, what, imports, helper, needs_tracing=True, decorator=source)

    @property
    def _decorator(self) -> cst.CSTNode | None:
        return self.document.parent(self.node)

    def keyword(self, name: str) -> cst.BaseExpression | None:
        argument = keyword_of(self.node, name) if isinstance(self.node, cst.Call) else None
        return argument.value if argument else None

    def with_keyword(self, name: str, value: cst.BaseExpression, what: str) -> Edit:
        require(name in _KEYWORDS.get(self.maker, ()), f"{self.maker} is not known to take {name}")
        is_open = isinstance(self.node, cst.Call) and any(each.star for each in self.node.args)
        require(not is_open, f"its jit takes * or ** arguments, which may hold {name}")
        names = Names(self.document, self.node)
        as_call: Callable[[cst.BaseExpression], cst.Call]
        if isinstance(self.node, cst.Call):
            as_call = lambda node: cst.ensure_type(node, cst.Call)  # noqa: E731
        else:
            as_call = partial(_called, names.spell("functools.partial"))
        return Edit(self.document, self.node, lambda n: with_keyword(as_call(n), name, value), what, names.imports)


def _called(function: cst.BaseExpression, argument: Any) -> Any:
    return cst.Call(function, [cst.Arg(argument)])


def _decorated(after: int, name: cst.Name, definition: Any) -> Any:
    decorators = list(definition.decorators)
    decorators.insert(after + 1, cst.Decorator(name))
    return definition.with_changes(decorators=decorators)
