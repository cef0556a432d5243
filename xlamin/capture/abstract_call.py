"""Keeps what it takes to trace a call again after the script has ended. Like `hooks`, this file knows private JAX."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import jax
from jax._src import config, mesh, pjit, source_info_util, traceback_util

from xlamin.capture.calls import Call

traceback_util.register_exclusion(__file__)
source_info_util.register_exclusion(__file__)


class AbstractCall:
    """Holds a call's function, its arguments' types, and JAX's settings at the time."""

    def __init__(self, call: Call) -> None:
        assert call.arguments
        self._function, self._jit_info = call.function, call.arguments.jit_info
        self._count, self._keywords = len(call.arguments.args), list(call.arguments.kwargs)
        self._static, dynamic = call.arguments.split()
        self._keys = list(dynamic)
        leaves, self._tree = jax.tree.flatten(list(dynamic.values()))
        self.leaves = [*map(_abstract, leaves)]
        self.trace_seconds = call.trace_seconds
        self._settings = {holder: holder.value for holder in _settings()}
        self._mesh = mesh.get_concrete_mesh()

    def trace(self) -> Any:
        """Traces the function under a jit with the options that the user gave it."""
        args, kwargs = self._arguments(self.leaves)
        return inspect.unwrap(pjit._cpp_pjit)(self._function, self._jit_info).trace(*args, **kwargs)

    def apply(self, *leaves: Any) -> Any:
        """Calls the function without its jit."""
        args, kwargs = self._arguments(leaves)
        return self._function(*args, **kwargs)

    def _arguments(self, leaves: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        given = self._static | dict(zip(self._keys, jax.tree.unflatten(self._tree, leaves)))
        return [given[k] for k in range(self._count)], {name: given[name] for name in self._keywords}

    @contextmanager
    def settings(self) -> Iterator[None]:
        """Restores the settings and the mesh, which the script may have held only within a `with` block."""
        with ExitStack() as stack:
            for holder, value in self._settings.items():
                if holder.value != value:
                    stack.enter_context(holder(value))
            if (nnx := sys.modules.get("flax.nnx")) and (tag := getattr(self._function, "ctxtag", None)):
                stack.enter_context(nnx.update_context(tag))  # in which nnx.jit calls its function
            if self._mesh and not self._mesh.empty:
                stack.enter_context(jax.set_mesh(self._mesh))
            yield


def _settings() -> list[Any]:
    return [holder for holder in config.config._value_holders.values() if isinstance(holder, config.State)]


def _abstract(leaf: Any) -> jax.ShapeDtypeStruct:
    if isinstance(leaf, jax.ShapeDtypeStruct):
        return leaf
    type, sharding = jax.typeof(leaf), leaf.sharding if getattr(leaf, "committed", False) else None
    return jax.ShapeDtypeStruct(type.shape, type.dtype, sharding=sharding, weak_type=type.weak_type)
