"""Wraps what is private or version-dependent in JAX. The hooks in `capture` use private JAX too.

It imports nothing of xlamin, because workers under other jax versions load it by path.
"""

import hashlib
import importlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.interpreters import mlir

STAGE_SCOPE = "stage_"
COMPILE_EVENT = "backend_compile_duration"
LOWER_EVENT = "jaxpr_to_mlir_module_duration"
ir = mlir.ir


def mlir_context() -> Any:
    return mlir.make_ir_context()


def profiler_session(options: Any) -> Any:
    """Starts JAX's profiler. `jax.profiler.trace` would also write JSON, which takes minutes for a long loop."""
    jax.devices()  # the profiler sees only the backends that have started
    return importlib.import_module("jax._src.lib")._profiler.ProfilerSession(options)


def outline(module: Any) -> str:
    """Returns the module's text without locations or the values of arrays, which is quick to make."""
    return module.operation.get_asm(large_elements_limit=1, enable_debug_info=False)


def whole_digest(lowering: Any) -> str:
    """Returns a digest of the module with all its constants, also those that JAX passes beside it."""
    digest = hashlib.sha256(lowering.stablehlo().operation.get_asm(binary=True, enable_debug_info=False))
    for constant in getattr(lowering, "const_args", ()):
        digest.update(np.asarray(plain(constant)).tobytes())
    return digest.hexdigest()


def mark_stages(traced: Any) -> None:
    """Gives each eager dispatch its own name scope, which shows in the lowered ops' locations.

    Source lines alone would merge the several dispatches behind a call such as `jax.nn.softmax(x)`.
    The equations of one inlined `jnp` call share one traceback object.
    """
    previous, number = None, 0
    for equation in traced.jaxpr.eqns:
        info = equation.source_info
        number += info.traceback is None or info.traceback is not previous
        previous = info.traceback
        equation.source_info = info.replace(name_stack=info.name_stack.extend(f"{STAGE_SCOPE}{number}"))


def main_arguments(lowered: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    return main_arrays(lowered._lowering, jax.tree.leaves((args, kwargs)))


def main_arrays(lowering: Any, arrays: Sequence[Any]) -> list[Any]:
    """Returns the arrays that the module's `main` takes, tokens aside.

    They are the hoisted constants, the call's arrays that survived pruning, and then the closed-over refs.
    """
    leaves = [*getattr(lowering, "const_args", ()), *arrays]
    kept = [leaves[i] for i in sorted(lowering.compile_args["kept_var_idx"]) if i < len(leaves)]
    refs = getattr(lowering.compile_args.get("mut"), "in_mut", ())
    return [plain(leaf) for leaf in (*kept, *refs)]


def result_names(module: Any) -> list[str]:
    main = next(
        each for each in module.body.operations if each.operation.name == "func.func" and each.name.value == "main"
    )
    return (
        re.findall(r'jax\.result_info = "([^"]*)"', str(main.attributes["res_attrs"]))
        if "res_attrs" in main.attributes
        else []
    )


def main_positions(lowering: Any) -> list[int]:
    """Returns where each parameter of `main` is among a call's arrays. Hoisted constants have negative positions."""
    return [i - len(getattr(lowering, "const_args", ())) for i in sorted(lowering.compile_args["kept_var_idx"])]


def plain(leaf: Any) -> Any:
    if isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        return jax.random.key_data(leaf)
    return leaf[...] if isinstance(leaf, jax.Ref) else leaf


def is_tracing() -> bool:
    """Returns whether the caller runs under jit, grad, vmap or another transformation."""
    from jax._src import core

    return not core.trace_state_clean()


def jaxpr_function(jaxpr: Any) -> Callable[..., Any]:
    from jax.extend.core import jaxpr_as_fun

    return jaxpr_as_fun(jaxpr)


def hlo_to_stablehlo(text: str) -> bytes:
    from jax.extend.mlir import hlo_to_stablehlo as convert

    try:
        parser = importlib.import_module("jaxlib._hlo")
    except ImportError:
        parser = importlib.import_module("jaxlib._jax")
    return convert(parser.hlo_module_from_text(text).as_serialized_hlo_module_proto())


def compile_hlo(text: str) -> Callable[..., Any]:
    """Compiles HLO text as a maintainer's tools would: with nothing of the Python that made it."""
    with mlir_context():
        return compile_stablehlo(str(ir.Module.parse(hlo_to_stablehlo(text))))


def compile_stablehlo(module: str) -> Callable[..., Any]:
    from jax._src.lib import xla_client
    from jax.extend.backend import get_backend, get_compile_options

    devices = xla_client.DeviceList((jax.devices()[0],))
    executable = get_backend().compile_and_load(module, devices, get_compile_options(1, 1))
    return lambda *arrays: executable.execute(list(arrays))


def partitions_with_shardy() -> bool:
    """Returns whether JAX asks XLA for Shardy. Newer releases always do, and ignore `jax_use_shardy_partitioner`."""
    from jax._src import compiler

    return compiler.get_compile_options(1, 1).executable_build_options.use_shardy_partitioner


def cache_entry(executable: bytes) -> Callable[[], object]:
    """Packs a serialised executable as the persistent cache does. Returns the function that unpacks and loads it."""
    from jax._src import compilation_cache
    from jax._src.lib import xla_client
    from jax.extend.backend import get_backend, get_compile_options

    entry, devices = compilation_cache.compress_executable(executable), xla_client.DeviceList((jax.devices()[0],))
    load, options = get_backend().deserialize_executable, get_compile_options(1, 1)
    return lambda: load(compilation_cache.decompress_executable(entry), devices, options)


def working_backends() -> list[str]:
    from jax.extend.backend import backends

    return sorted({client.platform for client in backends().values()})


def backend_version() -> str:
    from jax.extend.backend import get_backend

    return " ".join(get_backend().platform_version.split())
