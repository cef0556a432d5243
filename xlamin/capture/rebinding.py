"""Replaces a function for a moment, under every name by which a module has imported it."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any


@contextmanager
def rebound(replacements: Mapping[Callable[..., Any], Any], *, within_jax: bool = False) -> Iterator[None]:
    """Binds each function's names to its replacement within the block.

    JAX's own calls are left alone, unless `within_jax` is given.
    """
    if not replacements:  # as in most traces, which then need no walk through every module
        yield
        return
    by_id = {id(function): replacement for function, replacement in replacements.items()}
    namespaces = (
        vars(module)
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType and not name.startswith("xlamin.") and (within_jax or "jax._src" not in name)
    )
    bindings = [(each, name, value) for each in namespaces for name, value in list(each.items()) if id(value) in by_id]
    try:
        for namespace, name, value in bindings:
            namespace[name] = by_id[id(value)]
        yield
    finally:
        for namespace, name, value in bindings:
            namespace[name] = value
