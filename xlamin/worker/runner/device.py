"""Sets up, checks and describes the device that a worker runs on."""

import math
import os
import platform
import re
import statistics
import timeit
from importlib import metadata
from typing import Any

import jax
import jaxlib.version

from xlamin import compat
from xlamin.worker.runner import target

# The CUDA runtime's and its libraries' ways of saying that there is no GPU, and XLA's for a call that it cannot link.
_NO_DEVICE = re.compile(
    r"cudaError\w+|CUDA_ERROR_\w+|CUDA driver version is insufficient|CU(DNN|BLAS|SOLVER)_STATUS_\w+|cuSolver internal"
    r"|\b(dnn|blas|stream_?exec\w*|executor)\w* != nullptr|No FFI handler|No registered implementation"
)
_COMPILER = re.compile(r"jax.cuda\d+.plugin|nvidia.cuda.nvcc.*")
_EMPTY_CALLS = 200
_MEBIBYTE = 1 << 20


class WrongBackend(Exception):
    pass


def _is_for_target() -> bool:
    return "XLAMIN_LOWER_FOR" in os.environ


def apply_settings(xla_flags: str, config: dict[str, Any]) -> None:
    """Adds flags to XLA_FLAGS, and changes JAX's settings. XLA reads its flags only once, as a backend starts."""
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {xla_flags}".strip()
    for name, value in config.items():
        jax.config.update(name, value)


def require(backend: str) -> None:
    """Raises unless the loaded script can run on this backend, or be compiled for the target if there is one.

    JAX falls back on the CPU, where a GPU's fault would seem to be gone.
    """
    if _is_for_target():
        target.require_compilable()
    elif jax.default_backend() != backend:
        raise WrongBackend(
            f"it needs the backend {backend}, and jax has only {jax.default_backend()}. "
            "Is one there and free? A TPU, or a GPU in exclusive mode, takes one process at a time"
        )


def described(error: Exception) -> str:
    """Returns an error's type and message.

    One that comes from the target's absence is reworded without XLA's status, so that it is not taken for a crash.
    """
    if _is_for_target() and (found := _NO_DEVICE.search(str(error))):
        return f"{target.NeedsDevice.__name__}: XLA asks for the GPU itself to compile this ({found[0]})"
    return f"{type(error).__name__}: {error}"


def empty_call_seconds() -> float:
    add_one, x = jax.jit(lambda x: x + 1), jax.device_put(0.0)
    return statistics.median(timeit.repeat(lambda: add_one(x).block_until_ready(), number=1, repeat=_EMPTY_CALLS))


def has_room_for(size: int) -> bool:
    """Returns whether the accelerator can give this worker so many bytes, beside those that it has in use."""
    stats = jax.devices()[0].memory_stats() or {}
    needed = stats.get("bytes_in_use", 0) + size
    if needed > stats.get("bytes_limit", math.inf):
        return False
    if needed <= stats.get("pool_bytes", 0):
        return True
    # The limit is a share of the whole card, whatever other processes hold of it. Only asking tells what is left.
    try:
        jax.numpy.zeros((math.ceil(size / _MEBIBYTE), _MEBIBYTE), "uint8").block_until_ready()
    except (jax.errors.JaxRuntimeError, ValueError) as error:  # JAX's quick dispatch raises the latter
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return False
    return True


def backends() -> list[str]:
    return compat.working_backends()


def environment() -> dict[str, Any]:
    device = target.gpu() if _is_for_target() else jax.devices()[0]
    return {
        "jax": jax.__version__,
        "jaxlib": jax.lib.__version__,
        "jax_commit": getattr(jaxlib.version, "_git_hash", None) or "",
        "python": platform.python_version(),
        "backend": device.platform,
        "device": device.device_kind,
        "is_absent": _is_for_target(),
        "wheels": sorted(
            {f"{each.name} {each.version}" for each in metadata.distributions() if _COMPILER.fullmatch(each.name or "")}
        ),
        "platform": re.sub(r"^cpu$|^<unknown>$", "", compat.backend_version()),
    }
