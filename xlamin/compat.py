"""The only place that knows private or version-dependent JAX.

It imports nothing of xlamin, because workers under other jax versions load it by path.
"""

import importlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
from jax.interpreters import mlir

STAGE_SCOPE = "stage_"
COMPILE_EVENT = "backend_compile_duration"
ir = mlir.ir


def mlir_context() -> Any:
    return mlir.make_ir_context()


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


@contextmanager
def whole_call_stacks() -> Iterator[None]:
    """JAX keeps ten frames of each location unless it is told otherwise."""
    before = jax.config.jax_traceback_in_locations_limit
    jax.config.update("jax_traceback_in_locations_limit", -1)
    try:
        yield
    finally:
        jax.config.update("jax_traceback_in_locations_limit", before)


def main_arguments(lowered: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """What `main` takes, tokens aside: hoisted constants, then the arguments that survived pruning."""
    lowering = lowered._lowering
    leaves = [*getattr(lowering, "const_args", ()), *jax.tree.leaves((args, kwargs))]
    kept = [leaves[i] for i in sorted(lowering.compile_args["kept_var_idx"])]
    return [_plain(leaf) for leaf in kept]


def _plain(leaf: Any) -> Any:
    if isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        return jax.random.key_data(leaf)
    return leaf[...] if isinstance(leaf, jax.Ref) else leaf


def jit_options(function: Any) -> dict[str, Any] | None:
    """Those that `jax.jit` was given, or None if the function is not its result."""
    if not (info := getattr(function, "_jit_info", None)) or not hasattr(type(function), "_cache_size"):
        return None
    names = "static_argnums", "static_argnames"
    return {name: getattr(info, name) for name in names} | {"compiler_options": dict(info.compiler_options_kvs)}


def is_tracing() -> bool:
    """Whether the caller runs under jit, grad, vmap or another transformation."""
    from jax._src import core

    return not core.trace_state_clean()


def on_transformed_call(listener: Callable[[str, Any, Sequence[Any], Callable[[], Any]], Any]) -> None:
    """Routes the calls that grad and vmap make of a jitted function through `listener(name, jaxpr, args, run)`."""
    from jax.extend.core.primitives import jit_p

    original = jit_p.impl
    jit_p.def_impl(lambda *args, **p: listener(p["name"], p["jaxpr"], args, lambda: original(*args, **p)))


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
    from jax._src.lib import xla_client
    from jax.extend.backend import get_backend, get_compile_options

    devices = xla_client.DeviceList((jax.devices()[0],))
    with mlir_context():
        module = str(ir.Module.parse(hlo_to_stablehlo(text)))
    executable = get_backend().compile_and_load(module, devices, get_compile_options(1, 1))
    return lambda *arrays: executable.execute(list(arrays))


def working_backends() -> list[str]:
    from jax.extend.backend import backends

    return sorted({client.platform for client in backends().values()})


def backend_version() -> str:
    from jax.extend.backend import get_backend

    return " ".join(get_backend().platform_version.split())
