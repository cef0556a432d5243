"""Lowers a captured function again, with the user's files as a patch would leave them.

The tracer is a fork of the script's process, made as the script ends, and sealed so that it reaches nothing outside.
For each request it forks again, gives the live functions their edited code, and traces on shapes alone. The script does
not run again, and nothing is compiled here.
"""

import gc
import operator
import os
import signal
import sys
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import jax
import msgspec
import numpy as np

from xlamin import compat
from xlamin.capture import hooks, live_code, sealing, without_xla
from xlamin.capture.abstract_call import AbstractCall
from xlamin.capture.call_sites import CallSites
from xlamin.capture.derivatives import float_places, traced_under
from xlamin.capture.interruptible import own_thread
from xlamin.capture.recording import CaptureFolder, Variant
from xlamin.capture.short_loops import shorter_loops
from xlamin.capture.tracing import Evaluation, Lowering, TraceRequest
from xlamin.capture.variants import LOWER_FOR, store_variant
from xlamin.program.graph import Input
from xlamin.worker.runner.evaluate import Packed

# A trace that takes longer than this, and than so many times the script's own, waits for a thread that is not there.
_LEAST_PATIENCE_SECONDS, _PATIENCE_IN_TRACES = 20.0, 30
_DEATHS = {
    signal.SIGALRM: "tracing it waits for something outside the function",
    signal.SIGSEGV: "tracing it writes to a mapped file, or uses a device",
}


class _Kept(NamedTuple):
    call: AbstractCall
    variant: Variant


class Tracer:
    def __init__(self, folder: CaptureFolder, *, keeps_outputs: bool = False) -> None:
        self._folder, self._keeps_outputs = folder, keeps_outputs
        self.call_sites = CallSites()
        self._kept: dict[str, _Kept] = {}  # by the file of the captured Program

    def keep(self, call: AbstractCall, variant: Variant) -> None:
        self._kept[variant.file] = _Kept(call, variant)

    def fork(self, connection: Connection) -> None:
        """Leaves a copy of this process to answer requests until xlamin closes the connection.

        The process itself goes on to end as it would have, which closes its files and frees its device.
        """
        if not sealing.is_possible():
            return
        was_collecting = gc.isenabled()
        gc.disable()  # in the copy, a finalizer of the script's would run a second time
        if _fork():
            if was_collecting:
                gc.enable()
            return
        try:
            sys.setprofile(None)
            os.setsid()
            for number in signal.valid_signals():
                if callable(signal.getsignal(number)):
                    signal.signal(number, signal.SIG_DFL)
            without_xla.after_fork()
            sealing.close_off(kept=[connection.fileno()])
            jax.clear_caches()
            while True:
                self._serve(msgspec.json.decode(connection.recv_bytes(), type=TraceRequest), connection)
        finally:
            os._exit(0)

    def _serve(self, request: TraceRequest, connection: Connection) -> None:
        if not (process := _fork()):
            try:
                connection.send_bytes(msgspec.json.encode(self._reply(request, connection)))
            finally:
                os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]):
            why = _DEATHS.get(signal.Signals(-status), "tracing it kills the process") if status < 0 else "it exits"
            connection.send_bytes(msgspec.json.encode(Lowering(error=why)))

    def _reply(self, request: TraceRequest, connection: Connection) -> Lowering:
        if (kept := self._kept.get(request.file)) is None:
            return Lowering(error="it was not called directly as a jitted function", is_out_of_reach=True)
        patience = max(_LEAST_PATIENCE_SECONDS, _PATIENCE_IN_TRACES * kept.call.trace_seconds)

        def evaluate(evaluation: Evaluation) -> list[Packed]:
            signal.setitimer(signal.ITIMER_REAL, 0)
            connection.send_bytes(msgspec.json.encode(evaluation))
            results = msgspec.json.decode(connection.recv_bytes(), type=list[Packed])
            signal.setitimer(signal.ITIMER_REAL, patience)
            return results

        def unsealed(*call: Any, **keywords: Any) -> Any:
            signal.setitimer(signal.ITIMER_REAL, 0)
            return in_other_thread(*call, **keywords)

        try:
            in_other_thread = own_thread()  # it starts before the seal, and so can still store a Program
            without_xla.send_ops_to(evaluate)
            sealing.forbid_reaching_out()
            signal.setitimer(signal.ITIMER_REAL, patience)
            return self._lower(kept, request, unsealed)
        except PermissionError:
            return Lowering(error="tracing it writes a file, starts a program or opens a connection")
        except BaseException as error:
            return _failed(error)

    def lower_here(self, request: TraceRequest) -> Lowering:
        """Answers a request in this very process, whose caller has handed over the function to be traced."""
        try:
            return self._lower(self._kept[request.file], request, operator.call)
        except Exception as error:
            return _failed(error)

    def _lower(self, kept: _Kept, request: TraceRequest, unsealed: Callable[..., Any]) -> Lowering:
        call, platform = kept.call, os.environ.get(LOWER_FOR)
        edited = {line for path, copy in request.edited_files for line in live_code.edit(path, copy)}
        with (
            call.settings(),
            shorter_loops(dict(request.trips)),
            self.call_sites.watching(request.watched, request.substitutions) as sites,
            live_code.ticking_off(edited),
        ):
            traced = traced_under(call, request.transformation) if request.transformation else call.trace()
        types = [str(jax.tree.structure(traced.out_info)), *map(str, jax.tree.leaves(traced.out_info))]
        found = Lowering(
            "", types, kept.variant.positions, sites, has_run_all_edits=not edited, float_places=float_places(call)
        )
        if request.only_types:
            return found
        with call.settings(), hooks.whole_call_stacks():
            compat.mark_stages(traced)
            lowering = traced.lower(lowering_platforms=(platform,) if platform else None)._lowering
            arrays = compat.main_arrays(lowering, self._captured_values(kept))
        if self._keeps_outputs and not jax.tree.leaves(traced.out_info):  # it has no floats to differentiate
            return found
        devices = hooks.devices_of(lowering)
        stored = unsealed(
            store_variant, self._folder, lowering.stablehlo(), arrays, {}, devices, keeps_outputs=self._keeps_outputs
        )
        return msgspec.structs.replace(found, file=stored.file, positions=compat.main_positions(lowering))

    def _captured_values(self, kept: _Kept) -> list[Any]:
        """Returns the call's flat arguments. Those that the captured Program does not read are zeros."""
        inputs = self._folder.program(kept.variant).inputs  # the k-th parameter of main has the id k
        stored = {
            kept.variant.positions[each.var.id]: each for each in inputs if each.var.id < len(kept.variant.positions)
        }
        return [
            self._values_of(stored[position]) if position in stored else _zeros_like(leaf)
            for position, leaf in enumerate(kept.call.leaves)
        ]

    def _values_of(self, each: Input) -> np.ndarray:
        if each.key:
            return self._folder.store.load(each)
        return np.full(each.var.type.shape, float(each.cycle[0]) if each.cycle else each.low, each.var.type.numpy)


def _failed(error: BaseException) -> Lowering:
    message = f"tracing it fails with {type(error).__name__}: {' '.join(str(error).split())[:200]}"
    return Lowering(error=message, is_jaxs_refusal=isinstance(error, TypeError | ValueError | NotImplementedError))


def _fork() -> int:
    with warnings.catch_warnings(action="ignore"):  # JAX warns of its threads, which `without_xla` does without
        return os.fork()


def _zeros_like(leaf: Any) -> np.ndarray:
    if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        leaf = jax.eval_shape(jax.random.key_data, leaf)
    return np.zeros(leaf.shape, leaf.dtype)
