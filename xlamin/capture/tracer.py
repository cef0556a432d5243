"""Lowers a captured function again, with the user's files as a patch would leave them.

The tracer lives in the script's process after the script has ended. It swaps the code of the live functions for their
edited code, traces on shapes alone, and swaps back. The script does not run again, and nothing is compiled here.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from xlamin import compat
from xlamin.capture import hooks
from xlamin.capture.call_sites import CallSites, defined
from xlamin.capture.hooks import AbstractCall
from xlamin.capture.live_code import edited, without_side_effects
from xlamin.capture.recording import CaptureFolder, Variant
from xlamin.capture.short_loops import shorter_loops
from xlamin.capture.tracing import Lowering, TraceRequest, Transformation
from xlamin.capture.variants import LOWER_FOR, store_variant
from xlamin.program.graph import Input


class _Kept(NamedTuple):
    call: AbstractCall
    variant: Variant
    positions: list[int]  # of main's parameters among the call's arrays


class Tracer:
    def __init__(self, folder: CaptureFolder) -> None:
        self._folder = folder
        self.call_sites = CallSites()
        self._kept: dict[str, _Kept] = {}  # by the file of the captured Program

    def keep(self, call: AbstractCall, variant: Variant, positions: list[int]) -> None:
        self._kept[variant.file] = _Kept(call, variant, positions)

    def serve(self, connection: Connection) -> None:
        """Answers xlamin's requests until it closes the connection, which raises EOFError."""
        while True:
            request = msgspec.json.decode(connection.recv_bytes(), type=TraceRequest)
            try:
                reply = self._lower(request)
            except Exception as error:
                reply = Lowering(error=f"{type(error).__name__}: {' '.join(str(error).split())[:200]}")
            connection.send_bytes(msgspec.json.encode(reply))

    def _lower(self, request: TraceRequest) -> Lowering:
        if (kept := self._kept.get(request.file)) is None:
            return Lowering(error="it was not called directly as a jitted function")
        call, platform = kept.call, os.environ.get(LOWER_FOR)
        if request.decorator:
            call = call.decorated(defined(request.decorator))
        with ExitStack() as stack:
            stack.enter_context(call.settings())
            for path, copy in request.edited_files:
                stack.enter_context(edited(path, copy))
            if request.trips:
                stack.enter_context(shorter_loops(dict(request.trips)))
            sites = stack.enter_context(self.call_sites.watching(request.watched, request.substitutions))
            jax.clear_caches()
            with without_side_effects():
                traced = _transformed(call, request.transformation) if request.transformation else call.trace()
        types = [str(jax.tree.structure(traced.out_info)), *map(str, jax.tree.leaves(traced.out_info))]
        if request.only_types:
            return Lowering(types=types, positions=kept.positions, sites=sites)
        with call.settings(), hooks.whole_call_stacks():
            compat.mark_stages(traced)
            lowering = traced.lower(lowering_platforms=(platform,) if platform else None)._lowering
            arrays = compat.main_arrays(lowering, self._captured_values(kept))
            variant = store_variant(self._folder, lowering.stablehlo(), arrays, {}, hooks.devices_of(lowering))
        return Lowering(variant.file, types, compat.main_positions(lowering))

    def _captured_values(self, kept: _Kept) -> list[Any]:
        """Returns the call's flat arguments. Those that the captured Program does not read are zeros."""
        inputs = self._folder.program(kept.variant).inputs  # the k-th parameter of main has the id k
        stored = {kept.positions[each.var.id]: each for each in inputs if each.var.id < len(kept.positions)}
        return [
            self._values_of(stored[position]) if position in stored else _zeros_like(leaf)
            for position, leaf in enumerate(kept.call.leaves)
        ]

    def _values_of(self, each: Input) -> np.ndarray:
        if each.key:
            return self._folder.store.load(each)
        return np.full(each.var.type.shape, float(each.cycle[0]) if each.cycle else each.low, each.var.type.numpy)


def _zeros_like(leaf: Any) -> np.ndarray:
    if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        leaf = jax.eval_shape(jax.random.key_data, leaf)
    return np.zeros(leaf.shape, leaf.dtype)


def _transformed(call: AbstractCall, transformation: Transformation) -> Any:
    """Traces a function of the same flat arguments that gives a derivative of the call, or a batch of two calls."""

    def transformed(*leaves: Any) -> Any:
        if transformation == "vmap":
            return jax.vmap(call.apply)(
                *(jnp.stack([leaf, jnp.flip(leaf) if _is_inexact(leaf) else leaf]) for leaf in leaves)
            )
        function, primals = _of_floats(call.apply, leaves), [*filter(_is_inexact, leaves)]
        if transformation == "jvp":
            return jax.jvp(function, (primals,), ([*map(_direction, primals)],))[1]
        outputs, pull_back = jax.vjp(function, primals)
        return pull_back([*map(_direction, outputs)])

    return jax.jit(transformed).trace(*call.leaves)


def _of_floats(function: Callable[..., Any], leaves: Sequence[Any]) -> Callable[[list[Any]], list[Any]]:
    """Returns the function from its floating-point arguments to its floating-point results."""

    def restricted(floats: list[Any]) -> list[Any]:
        given = iter(floats)
        outputs = function(*(next(given) if _is_inexact(leaf) else leaf for leaf in leaves))
        return [jnp.asarray(each) for each in jax.tree.leaves(outputs) if _is_inexact(each)]

    return restricted


def _is_inexact(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(jax.typeof(leaf).dtype, jnp.inexact)


def _direction(like: Any) -> Any:
    """Returns a tangent whose neighbouring elements differ, so that a wrong permutation shows."""
    return (1 + jnp.arange(like.size) % 7).reshape(like.shape).astype(like.dtype)
