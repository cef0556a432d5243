"""Reads the script's settings into a Setup, and notes each that cannot travel with the Program."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from xlamin import compat
from xlamin.capture import hooks
from xlamin.program.comparison import Options, Setup
from xlamin.program.graph import Program, needs_x64
from xlamin.program.sharding.ops import device_count
from xlamin.worker.allocator import MEMORY_VARIABLES

# Settings that change what XLA does with a module, each with its default. Those that change the module are in it.
_CONFIG = {
    "jax_compiler_enable_remat_pass": True,
    "jax_cpu_enable_async_dispatch": True,
    "jax_cpu_flush_subnormals": True,
    "jax_disable_most_optimizations": False,
    "jax_exec_time_optimization_effort": 0.0,
    "jax_memory_fitting_effort": 0.0,
    "jax_memory_fitting_level": "O2",
    "jax_optimization_level": "UNKNOWN",
    "jax_use_shardy_partitioner": True,
    "jax_xla_profile_version": 0,
}
_CONSTANTS_VARIABLE = "JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS"  # read as jax is imported; its default differs by release
_MODULE_LEFT_BEHIND = {
    "Its custom layouts": re.compile(r'mhlo\.layout_mode = "(?!default")|@LayoutConstraint'),
    "Its offloading to the host": re.compile(r'"(un)?pinned_host"|_xla_compute_type = "host"'),
}
_IGNORED_FLAG = re.compile(r"(--)?(\w*dump|xla_force_host_platform_device_count)")
_PATH = re.compile(r"(^|[=,:])(~|\.{0,2})/")
_ACCELERATOR_VARIABLES = (
    "CUDA_DEVICE_ORDER",
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "LIBTPU_INIT_ARGS",
    "NVIDIA_TF32_OVERRIDE",
    "ROCR_VISIBLE_DEVICES",
    "TPU_VISIBLE_CHIPS",
    *MEMORY_VARIABLES,
)


def read_settings(module: Any, program: Program, options: Options, devices: Sequence[Any]) -> tuple[Setup, list[str]]:
    """Returns the Setup for a module, and a note on each setting that is left behind.

    `devices` are those that the script ran it on. A module from a file has none.
    """
    here = jax.default_backend() if device_count(program) <= jax.device_count() else "cpu"  # which can be simulated
    backend = devices[0].platform if devices else here
    config = jax.config.values | {"jax_use_shardy_partitioner": compat.partitions_with_shardy()}
    flags = [flag for flag in shlex.split(hooks.xla_flags()) if not _IGNORED_FLAG.match(flag)]
    options = {name: value for name, value in options.items() if not _IGNORED_FLAG.match(name)}
    local_flags = [flag for flag in flags if _is_path(flag)]
    local_options = [name for name, value in options.items() if _is_path(f"{name}={value}")]
    is_on_accelerator = Setup(backend).uses_accelerator
    local = accelerator_variables(os.environ, config["jax_platforms"], devices) if is_on_accelerator else {}
    if local_flags:
        local["XLA_FLAGS"] = shlex.join(local_flags)
    setup = Setup(
        backend=backend,
        x64=config["jax_enable_x64"] or needs_x64(program),
        is_x64_added=not config["jax_enable_x64"],
        xla_flags=shlex.join(flag for flag in flags if flag not in local_flags),
        config={name: config[name] for name, default in _CONFIG.items() if config.get(name, default) != default},
        compiler_options={name: value for name, value in options.items() if name not in local_options},
        local=local,
    )
    text = compat.outline(module)
    left = [what for what, pattern in _MODULE_LEFT_BEHIND.items() if pattern.search(text)]
    if config.get("jax_enable_pgle"):
        left.append("The setting jax_enable_pgle")
    if _CONSTANTS_VARIABLE in os.environ:
        left.append(f"The setting {_CONSTANTS_VARIABLE}")
    left += [f"The compiler option {name}, which names a path," for name in local_options]
    notes = [f"{what} could not be carried over, and it was examined without." for what in left]
    if local_flags:
        notes.append("XLA_FLAGS that name a path are used here, but are not written into a repro or a draft.")
    return setup, notes


def _is_path(flag: str) -> bool:
    value = flag.partition("=")[2]
    return bool(_PATH.search(flag)) or ("/" in value and os.path.exists(value))


def accelerator_variables(
    environment: Mapping[str, str], platforms: str | None, devices: Sequence[Any]
) -> dict[str, str]:
    """Returns the variables that give a new process the script's device as its first, and the script's allocator."""
    variables = {name: environment[name] for name in _ACCELERATOR_VARIABLES if name in environment}
    if platforms:
        variables["JAX_PLATFORMS"] = ",".join(sorted(platforms.split(","), key=lambda name: name == "cpu"))
    if len(devices) == 1 and devices[0].platform == "gpu" and (ordinal := devices[0].local_hardware_id):
        name = "HIP_VISIBLE_DEVICES" if "rocm" in devices[0].client.platform_version.lower() else "CUDA_VISIBLE_DEVICES"
        variables[name] = variables[name].split(",")[ordinal].strip() if name in variables else str(ordinal)
    return variables
