"""Reduces a JAX program that jit makes slow, wrong or crash to a small repro and an XLA issue draft.

The names in `__all__` are the whole public API. Every submodule is private.
"""

from typing import TYPE_CHECKING, Any

from xlamin.errors import XlaminError
from xlamin.system import require_posix

if TYPE_CHECKING:
    from xlamin.api import CheckResult, ComparisonResult, Finding, Reduction, check, compare, reduce

__all__ = ["CheckResult", "ComparisonResult", "Finding", "Reduction", "XlaminError", "check", "compare", "reduce"]


def __getattr__(name: str) -> Any:
    """Imports jax only on first use, so that `xlamin --help` answers at once."""
    if name not in __all__:
        raise AttributeError(f"module 'xlamin' has no attribute {name!r}")
    require_posix()
    from xlamin import api

    return getattr(api, name)
