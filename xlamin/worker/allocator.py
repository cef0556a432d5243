"""Chooses how a worker's JAX allocates a GPU's memory."""

from collections.abc import Mapping

_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
_FRACTION, _OLD_FRACTION = "XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"  # JAX refuses both together
MEMORY_VARIABLES = (
    _PREALLOCATE,
    _FRACTION,
    _OLD_FRACTION,
    "TF_CUDA_MALLOC_ASYNC_SUPPORTED_PREALLOC",
    "TF_FORCE_UNIFIED_MEMORY",
    "TF_GPU_ALLOCATOR",
    "XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB",
    "XLA_PYTHON_CLIENT_ALLOCATOR",
    "XLA_PYTHON_CLIENT_COLLECTIVE_MEM_SIZE_MB",
)
_NEARLY_ALL = "0.95"  # the rest is for CUDA's context, its libraries and the compiled kernels


def with_memory_defaults(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment with a worker's settings for whatever the user has left open.

    A worker claims memory only as it needs it, since the user's process may hold some. That alone would cap its pool
    at 75% of the card, while a script's pool can grow beyond that on newer releases of jax. So the cap is raised too.
    """
    defaults = {_PREALLOCATE: "false"}
    if not any(name in environment for name in (_PREALLOCATE, _FRACTION, _OLD_FRACTION)):
        defaults[_FRACTION] = _NEARLY_ALL
    return defaults | dict(environment)
