"""Puts `jax.checkpoint` on a loop's body or on a block, so that a gradient computes again what it would have kept."""

import functools
from typing import Any

import jax
from jax import lax

from xlamin.baselines.helper_source import under_jit
from xlamin.baselines.rewrites.base import Region, Rewrite, Settings, plainly_if
from xlamin.capture.tracing import OWN_FUNCTION
from xlamin.policy import LEAST_MEMORY_GAP

_LEAST_BLOCKS = 3
_CAUSE = "A gradient keeps the intermediate values of every step until it goes back through them."


def scan_with_checkpoint(f: Any, *args: Any, **options: Any) -> Any:
    """Computes `lax.scan` such that its gradient keeps only the carry of each step."""
    return lax.scan(jax.checkpoint(f, prevent_cse=False) if under_jit() else f, *args, **options)


def fori_loop_with_checkpoint(lower: Any, upper: Any, body_fun: Any, *args: Any, **options: Any) -> Any:
    """Computes `lax.fori_loop` such that its gradient keeps only the state of each step."""
    body = jax.checkpoint(body_fun, prevent_cse=False) if under_jit() else body_fun
    return lax.fori_loop(lower, upper, body, *args, **options)


def with_checkpoint(function: Any) -> Any:
    """Returns the function such that its gradient keeps only its arguments."""

    def call(*args: Any, **kwargs: Any) -> Any:
        # Arguments that are closed over stay what they are, where `jax.checkpoint` would make arrays of them.
        bound = functools.partial(function, *args, **kwargs)
        has_tracers = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((args, kwargs)))
        return jax.checkpoint(bound)() if has_tracers and under_jit() else bound()

    return call


def _keeps_much(region: Region) -> list[Settings]:
    kept = sum(var.type.bytes for scan in region.scans for var in scan.results[scan.carries :])
    return plainly_if(len(region.scans) > 1 and kept and region.scratch >= LEAST_MEMORY_GAP)


def _is_block(region: Region) -> list[Settings]:
    site = region.site
    return plainly_if(site.is_differentiated and site.calls >= _LEAST_BLOCKS and region.scratch >= LEAST_MEMORY_GAP)


def _rewrite(name: str, function: str, helper: Any, settings: Any = _keeps_much) -> Rewrite:
    helps, where = (("memory",), "call") if function == OWN_FUNCTION else (("run", "memory"), "loop's body")
    return Rewrite(name, (function,), helper, helps, f"jax.checkpoint on the {where}", _CAUSE, settings, "", True)


SCAN = _rewrite("checkpoint-scan", "jax.lax.scan", scan_with_checkpoint)
FORI_LOOP = _rewrite("checkpoint-loop", "jax.lax.fori_loop", fori_loop_with_checkpoint)
BLOCK = _rewrite("checkpoint", OWN_FUNCTION, with_checkpoint, _is_block)
