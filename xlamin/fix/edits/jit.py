"""The user's own spelling of `jax.jit`, and a further keyword for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import libcst as cst

from xlamin.capture.recording import Function
from xlamin.fix.document import Document, NoEdit, Sources
from xlamin.fix.edits.base import keyword_of, with_keyword
from xlamin.fix.names import Names
from xlamin.fix.patch import Edit


@dataclass(frozen=True)
class Jit:
    """`@jit`, `@jit(...)`, `@partial(jit, ...)` or `jit(f, ...)`. A library's jit may pass keywords on."""

    document: Document
    node: cst.CSTNode  # that takes jit's keywords
    whole: Any  # the expression whose value is the jitted function, or the decorator's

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
                return cls(document, node, whole)
        raise NoEdit("its jit is not written in your files")

    @property
    def decorated(self) -> cst.FunctionDef | None:
        decorator = self.document.parent(self.node)
        definition = self.document.parent(decorator) if isinstance(decorator, cst.Decorator) else None
        return definition if isinstance(definition, cst.FunctionDef) else None

    def keyword(self, name: str) -> cst.BaseExpression | None:
        argument = keyword_of(self.node, name) if isinstance(self.node, cst.Call) else None
        return argument.value if argument else None

    def with_keyword(self, name: str, value: cst.BaseExpression, what: str) -> Edit:
        names = Names(self.document, self.node)
        as_call: Callable[[cst.BaseExpression], cst.Call]
        if isinstance(self.node, cst.Call):
            as_call = lambda node: cst.ensure_type(node, cst.Call)  # noqa: E731
        else:
            partial = names.spell("functools.partial")
            as_call = lambda node: cst.Call(partial, [cst.Arg(node)])  # noqa: E731
        return Edit(self.document, self.node, lambda n: with_keyword(as_call(n), name, value), what, names.imports)
