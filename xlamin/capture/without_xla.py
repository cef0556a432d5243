"""Lets JAX trace and lower in a fork, which has none of XLA's threads. Like `hooks`, this file knows private JAX.

Tracing needs XLA only where a library computes a constant on the spot, with `ensure_compile_time_eval`. Such an op is
sent to one of xlamin's workers.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax._src import core, pjit, xla_bridge
from jax._src.interpreters import mlir

from xlamin import compat
from xlamin.capture import hooks
from xlamin.capture.tracing import Evaluation
from xlamin.worker.runner.evaluate import Packed, packed, unpacked

_kept_alive: list[object] = []  # freeing them would call a driver or join a thread, neither of which is there


def after_fork() -> None:
    for backend in xla_bridge._backends.values():
        _kept_alive.extend([backend, backend.live_executables(), backend.live_arrays()])
    make_context = mlir.make_ir_context

    def context_without_threads() -> Any:
        context = make_context()
        context.enable_multithreading(False)
        return context

    mlir.make_ir_context = context_without_threads


def send_ops_to(evaluate: Callable[[Evaluation], list[Packed]]) -> None:
    """Has `evaluate` run every op that JAX would run."""

    def run_elsewhere(*arrays: Any, **params: Any) -> Any:
        lowering = hooks.lowering_of(arrays, params, ("cpu",))
        inputs = [packed(np.asarray(each, jax.typeof(each).dtype)) for each in compat.main_arrays(lowering, arrays)]
        results = evaluate(Evaluation(str(lowering.stablehlo()), inputs))
        return [*map(_as_array, results, params["jaxpr"].out_avals)], None, None, []

    pjit._pjit_call_impl_python = run_elsewhere


def _as_array(result: Packed, type: Any) -> Any:
    with core.eval_context():
        array = jax.device_put(unpacked(result))
        if jax.dtypes.issubdtype(type.dtype, jax.dtypes.prng_key):
            return jax.random.wrap_key_data(array, impl=type.dtype._impl)
    return array._rewrap_with_aval_and_sharding(array.aval.update(weak_type=type.weak_type), array.sharding)
