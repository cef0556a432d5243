"""Gives the source of a helper, as it goes into a repro or a patch, and holds the guards that helpers share."""

import ast
import inspect
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import jax
import jax.numpy as jnp


def under_jit() -> bool:
    """Returns whether the caller is being traced. Only then does an op on constants give a tracer."""
    return isinstance(jnp.add(0, 0), jax.core.Tracer)


def under_jit_without_mesh() -> bool:
    """Returns whether the caller is being traced, other than within `shard_map` or for a mesh of devices."""
    return isinstance(jnp.add(0, 0), jax.core.Tracer) and jax.sharding.get_abstract_mesh().empty


def whole_batch_agrees(is_fine: jax.Array) -> jax.Array:
    """Returns whether all elements are true, also across a `vmap`, under which a `cond` would run both branches."""

    @jax.custom_batching.custom_vmap
    def all_of(flags: jax.Array) -> jax.Array:
        return flags.all()

    @all_of.def_vmap
    def across_batch(size: int, is_batched: Any, flags: jax.Array) -> tuple[jax.Array, bool]:
        return all_of(flags), False

    return all_of(is_fine)


@cache
def source_of(helper: Callable[..., Any]) -> str:
    """Returns the source of the functions of ours that the helper calls, and last its own."""
    return "\n\n".join(map(_without_annotations, _needed_by(helper)))


def _needed_by(helper: Callable[..., Any]) -> list[Callable[..., Any]]:
    names = (node.id for node in ast.walk(ast.parse(inspect.getsource(helper))) if isinstance(node, ast.Name))
    used = (helper.__globals__.get(name) for name in names)
    ours = (each for each in used if isinstance(each, FunctionType) and each.__module__.startswith("xlamin."))
    return list(dict.fromkeys([*(need for each in ours if each is not helper for need in _needed_by(each)), helper]))


def _without_annotations(function: Callable[..., Any]) -> str:
    """Returns its source. Each signature is written again on one line, and the rest keeps its layout."""
    text = inspect.getsource(function)
    lines = text.splitlines(keepends=True)
    definitions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    for each in sorted(definitions, key=lambda each: -each.lineno):
        for node in ast.walk(each.args):
            if isinstance(node, ast.arg):
                node.annotation = None
        signature = f"{' ' * each.col_offset}def {each.name}({ast.unparse(each.args)}):\n"
        last = each.returns.end_lineno if each.returns and each.returns.end_lineno else each.lineno
        lines[each.lineno - 1 : last] = [signature]
    return "".join(lines)
