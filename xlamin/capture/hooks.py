"""Hooks in JAX's dispatch, which give a `Call` whenever the user's code has XLA compile or run something.

jit, pmap and top-level control flow all end in `pjit._pjit_call_impl_python`, on any thread and under any
transformation. JAX skips that function once it has handed an executable to its C++ fast path, so the hook keeps the
executables of the user's functions back until the listener has seen enough of them. Eager `jnp` calls are not seen.

Like `compat`, this file knows private JAX.
"""

import atexit
import functools
import inspect
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, Protocol

import jax
from jax._src import (
    api,
    compiler,
    config,
    core,
    dispatch,
    pjit,
    shard_map,
    source_info_util,
    stages,
    traceback_util,
    util,
    xla_bridge,
)
from jax.interpreters import mlir

from xlamin import compat
from xlamin.capture.calls import Arguments, Call, Jit
from xlamin.capture.compilations import Compilations
from xlamin.capture.interruptible import WatchedExecutable, interruptibly
from xlamin.capture.repeats import Repeats
from xlamin.capture.stacks import callers, is_jaxs_file, jax_route

# JAX's messages and locations name the innermost frame that is not excluded, and that must be the user's.
traceback_util.register_exclusion(__file__)
source_info_util.register_exclusion(__file__)

_PRIMITIVES = ("scan", "while", "cond", "call_exported")  # those that hold a program of the user's
_JIT_ITSELF = ("make_jit", "jit", "pjit", "<lambda>", "reraise_with_filtered_traceback")
_flags_at_start: list[str] = []


class _NotYet:
    """Passes for a profiler that wants the next call too. JAX then forgets this one, and comes to the hook again."""

    def is_enabled(self) -> bool:
        return True

    def is_fdo_consumed(self) -> bool:
        return False


class Listener(Protocol):
    def call(self, call: Call) -> Sequence[Any]:
        """Compiles and executes it, as far as it can be, and gives the outputs."""

    def repeats_for(self, call: Call) -> Repeats | None:
        """Returns the counter for later calls like this one, if they may go by the fast path."""

    def miss(self, why: str) -> None: ...


class _PerThread(threading.local):
    traced: Call | None = None  # the last call that was traced outside any transformation
    in_shard_map = False
    is_compiling = False  # a call of the user's
    launch_seconds: float | None = None


class Hooks:
    def __init__(self, listener: Listener, compilations: Compilations) -> None:
        self._listener, self._compilations = listener, compilations
        self._thread = _PerThread()
        self._jits: dict[int, Jit] = {}  # by the id of JAX's PjitInfo
        self._transformed: dict[tuple[str, str], Call] = {}  # by what a rewritten jaxpr keeps: its name and source
        self._ahead_of_time: weakref.WeakKeyDictionary[Any, Call] = weakref.WeakKeyDictionary()
        # A jit that is made anew of the same function shares its fast path, and so may never come to the hooks.
        self._repeats: dict[int, Repeats] = {}  # by the id of the Python function

    def install(self) -> None:
        _wrap(xla_bridge, "_init_backend", _on_new_backend)
        _wrap(compiler, "backend_compile_and_load", self._on_backend_compile)
        _wrap(pjit, "_cpp_pjit", self._on_jit)
        _wrap(pjit, "_infer_params", self._on_trace)
        _wrap(pjit, "_pjit_call_impl_python", self._on_dispatch)
        _wrap(stages.Traced, "lower", self._on_lower)
        _wrap(stages.Lowered, "compile", self._on_compile)
        _wrap(stages.Compiled, "__call__", self._on_compiled_call)
        _wrap(shard_map, "_shard_map", self._on_shard_map)
        _wrap(core.EvalTrace, "process_shard_map", self._on_eager_shard_map)

    def repeats_of(self, jitted: Any) -> Repeats | None:
        """Returns the counter of a function that the fast path has called, if it is the user's."""
        jit = self._jits.get(id(jitted.__dict__.get("_jit_info")))
        if jit is None:
            return None
        return jit.repeats or (None if jit.maker == "jax" else self._repeats.get(id(jitted._fun)))

    def jit_of(self, jitted: Any) -> Jit:
        return self._jits[id(jitted._jit_info)]

    def _on_jit(self, original: Any, function: Any, info: Any) -> Any:
        jitted = original(function, info)
        if maker := _maker(function, info):
            self._jits[id(info)] = Jit(maker, callers())
            weakref.finalize(jitted, self._jits.pop, id(info), None).atexit = False
        return jitted

    def _on_backend_compile(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        compile = functools.partial(original, *args, **kwargs)
        has_callbacks = bool(kwargs.get("host_callbacks") or any(args[4:5]))
        return self._compilations.timed(
            functools.partial(interruptibly, compile) if self._thread.is_compiling else compile, has_callbacks
        )

    def _compile(self, lowering: Any, jaxpr: Any) -> None:
        """Compiles so that the script can be stopped meanwhile, and during a call that may be endless."""
        self._thread.is_compiling = True
        try:
            runner = lowering.compile().unsafe_call
        finally:
            self._thread.is_compiling = False
        executable = getattr(runner, "xla_executable", None)
        if executable and not isinstance(executable, WatchedExecutable):
            runner.xla_executable = WatchedExecutable(executable, self._on_launch, has_loop=_has_loop(jaxpr))

    def _on_launch(self, seconds: float) -> None:
        self._thread.launch_seconds = seconds

    def take_launch_seconds(self) -> float | None:
        """Returns how long this thread's last executable took to launch, if that was seen."""
        seconds, self._thread.launch_seconds = self._thread.launch_seconds, None
        return seconds

    def is_users_jit(self, info: object) -> bool:
        return (jit := self._jits.get(id(info))) is not None and jit.maker != "jax"

    def _on_trace(self, original: Any, function: Any, info: Any, args: Any, kwargs: Any) -> Any:
        jit = self._jits.get(id(info))
        if jit is None or (jit.maker == "jax" and not _takes_function(info, args, kwargs)):
            return original(function, info, args, kwargs)
        start = time.perf_counter()
        traced, arrays = original(function, info, args, kwargs)
        params, seconds = traced.params, time.perf_counter() - start
        call = Call(jit, function, params["name"], params["jaxpr"], None, None, {}, seconds, _not_lowered)
        if compat.is_tracing():
            self._transformed[_lineage(call.name, call.jaxpr)] = replace(call, jaxpr=None)
        else:
            self._thread.traced = replace(call, arrays=_concrete(arrays), arguments=Arguments.of(info, args, kwargs))
        return traced, arrays

    def _take_traced(self, name: str, jaxpr: Any) -> Call | None:
        call, self._thread.traced = self._thread.traced, None
        if call and _lineage(call.name, call.jaxpr) == _lineage(name, jaxpr):
            return call
        if call := self._transformed.get(_lineage(name, jaxpr)):
            self._transformed[_lineage(name, jaxpr)] = replace(call, trace_seconds=0.0)  # counted once
            return replace(call, route=jax_route())
        return None

    def _on_dispatch(self, original: Any, /, *arrays: Any, **params: Any) -> Any:
        call = self._take_traced(params["name"], params["jaxpr"])
        if call is None:
            return original(*arrays, **params)
        for_fast_path: list[Any] = []

        def execute(inputs: Sequence[Any]) -> Sequence[Any]:
            outputs, *for_fast_path[:] = original(*inputs, **params)
            return outputs

        call = replace(
            call,
            jaxpr=params["jaxpr"],
            arrays=arrays,
            options=dict(params["compiler_options_kvs"]),
            lower=functools.partial(lowering_of, arrays, params),
            compile=lambda lowering: self._compile(lowering, params["jaxpr"]),
            execute=execute,
        )
        outputs = self._listener.call(call)
        if not (repeats := self._listener.repeats_for(call)):
            return outputs, None, _NotYet(), []
        call.jit.repeats = self._repeats[id(call.function)] = repeats
        return outputs, *for_fast_path

    def _on_lower(self, original: Any, traced: Any, /, **options: Any) -> Any:
        call = self._take_traced(traced.fun_name, traced.jaxpr)
        if call is None or any(options.values()):  # lowered for export, or for a platform that may not be here
            return original(traced, **options)
        call = replace(
            call,
            jaxpr=traced.jaxpr,
            options=dict(traced._params["compiler_options_kvs"]),
            lower=lambda platforms: original(traced, lowering_platforms=platforms)._lowering,
        )
        self._listener.call(call)
        lowered = original(traced, **options)
        self._ahead_of_time[lowered] = replace(call, arrays=None, arguments=None, trace_seconds=0.0)
        return lowered

    def _on_compile(self, original: Any, lowered: Any, compiler_options: Any = None, **others: Any) -> Any:
        call = self._ahead_of_time.get(lowered)
        if call is None:
            return original(lowered, compiler_options, **others)
        made = []
        call = replace(call, options=call.options | (compiler_options or {}))
        self._listener.call(replace(call, compile=lambda _: made.append(original(lowered, compiler_options, **others))))
        compiled = made[0] if made else original(lowered, compiler_options, **others)
        self._ahead_of_time[compiled] = call
        return compiled

    def _on_compiled_call(self, original: Any, compiled: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = self._ahead_of_time.get(compiled)
        if call is None or compat.is_tracing():
            return original(compiled, *args, **kwargs)
        return self._with_trees(call, functools.partial(original, compiled), args, kwargs)

    def _with_trees(self, call: Call, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        arrays, in_tree = jax.tree.flatten((args, kwargs))
        out_trees = []

        def execute(inputs: Sequence[Any]) -> Sequence[Any]:
            new_args, new_kwargs = jax.tree.unflatten(in_tree, inputs)
            outputs, out_tree = jax.tree.flatten(function(*new_args, **new_kwargs))
            out_trees.append(out_tree)
            return outputs

        outputs = self._listener.call(replace(call, arrays=arrays, execute=execute))
        return jax.tree.unflatten(out_trees[0], outputs)

    def _on_shard_map(self, original: Any, function: Any, /, **options: Any) -> Any:
        """Wraps a shard_map so that a call of it outside jit is recorded as one program.

        There, JAX itself compiles and runs one op at a time.
        """
        mapped, jit = original(function, **options), Jit("shard_map", callers())

        @functools.wraps(mapped)
        def observed(*args: Any) -> Any:
            if compat.is_tracing():
                return mapped(*args)
            try:
                call = call_of(mapped, args, {})
            except Exception:  # Python that reads its values runs op by op only, and the next hook says so
                return mapped(*args)
            finally:
                self._thread.traced = None
            self._thread.in_shard_map = True
            try:
                return self._with_trees(replace(call, jit=jit, function=function), mapped, args, {})
            finally:
                self._thread.in_shard_map = False

        return observed

    def _on_eager_shard_map(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not self._thread.in_shard_map:
            self._listener.miss("A shard_map ran op by op, and was not examined. Call it under jax.jit.")
        return original(*args, **kwargs)


def call_of(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Call:
    """Traces `function`, jitted or not, and leaves it at that. It needs no hooks."""
    is_jitted = hasattr(function, "_jit_info") and hasattr(type(function), "_cache_size")
    jitted = function if is_jitted else jax.jit(function)
    info, start = jitted._jit_info, time.perf_counter()
    traced = jitted.trace(*args, **kwargs)
    seconds = time.perf_counter() - start
    lower = inspect.unwrap(stages.Traced.lower)
    return Call(
        Jit("jit", callers()),
        jitted._fun,
        traced.fun_name,
        traced.jaxpr,
        _concrete(inspect.unwrap(pjit._infer_params)(jitted._fun, info, tuple(args), kwargs)[1]),
        Arguments(args, kwargs, info.static_argnums, info.static_argnames),
        dict(info.compiler_options_kvs),
        seconds,
        lambda platforms: lower(traced, lowering_platforms=platforms)._lowering,
    )


def take_exit_handlers() -> list[Callable[[], object]]:
    """Unregisters JAX's exit handlers and returns them. They would wait for a call that never ends."""
    handlers = [dispatch.wait_for_tokens, api.clean_up]
    for handler in handlers:
        atexit.unregister(handler)
    return handlers


@util.weakref_lru_cache
def _has_loop(jaxpr: Any) -> bool:
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    return any(each.primitive.name in ("while", "scan") for each in jaxpr.eqns) or any(
        map(_has_loop, core.subjaxprs(jaxpr))
    )


def _wrap(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: hook(original, *args, **kwargs)))


def _on_new_backend(original: Any, platform: str) -> Any:
    _flags_at_start.append(os.environ.get("XLA_FLAGS", ""))
    return original(platform)


def xla_flags() -> str:
    """Returns the XLA_FLAGS that are in force.

    XLA reads them once, as the first backend starts. What the script sets later has no effect.
    """
    return _flags_at_start[0] if _flags_at_start else os.environ.get("XLA_FLAGS", "")


def _maker(function: Any, info: Any) -> str | None:
    """Returns what made this jit, as `Jit.maker` names it, or None for one that JAX made for code of its own."""
    if getattr(function, "_apply_primitive", False):
        return function.__name__ if function.__name__ in _PRIMITIVES else None
    frame: Any = sys._getframe(3)
    while frame and is_jaxs_file(frame.f_code.co_filename) and frame.f_code.co_name in _JIT_ITSELF:
        frame = frame.f_back
    if not frame or not is_jaxs_file(frame.f_code.co_filename):
        return None if frame and frame.f_code is call_of.__code__ else "jit"
    if "pmap" in PurePath(frame.f_code.co_filename).stem + frame.f_code.co_qualname:
        return "pmap"
    return "jax" if info.static_argnums or info.static_argnames else None


def _takes_function(info: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Returns whether a static argument is a function, as in `odeint`'s jit. Then the program is the user's."""
    static = [args[k] for k in info.static_argnums if k < len(args)] + [kwargs.get(k) for k in info.static_argnames]
    return any(inspect.isfunction(each) or isinstance(each, functools.partial) for each in static)


def _lineage(name: str, jaxpr: Any) -> tuple[str, str]:
    return name, getattr(jaxpr, "jaxpr", jaxpr).debug_info.func_src_info


def _concrete(arrays: Sequence[Any]) -> Sequence[Any] | None:
    return None if any(isinstance(each, jax.ShapeDtypeStruct | core.AbstractValue) for each in arrays) else arrays


def _not_lowered(platforms: tuple[str, ...] | None) -> Any:
    raise AssertionError("A call is lowered only once it has been dispatched.")


def lowering_of(arrays: Sequence[Any], params: dict[str, Any], platforms: tuple[str, ...] | None) -> Any:
    if hasattr(pjit, "convert_to_metaty"):
        arrays = [pjit.convert_to_metaty(each) for each in arrays]
    return pjit._resolve_and_lower(
        arrays,
        **params,
        lowering_platforms=platforms,
        lowering_parameters=mlir.LoweringParameters(),
        pgle_profiler=None,
    )


def whole_call_stacks() -> Any:
    """Returns a context in which this thread's locations keep their whole call stacks. JAX would keep ten frames."""
    return config.traceback_in_locations_limit(-1)


def devices_of(lowering: Any) -> list[Any]:
    return list(lowering._device_list or jax.devices()[:1])
