"""A lowered module → a stored Variant."""

import os
import re
import shlex
from collections.abc import Sequence
from typing import Any

import jax

from xlamin import storage
from xlamin.capture.recording import CaptureFolder, Variant
from xlamin.errors import XlaminError
from xlamin.program.callbacks import cut_callbacks
from xlamin.program.comparison import Options, Setup
from xlamin.program.graph import Program, needs_x64
from xlamin.program.parse import count_ops, parse
from xlamin.program.sharding.ops import device_count
from xlamin.program.size import fingerprint

# Settings that change what XLA does with a module, each with its default. Those that change the module are in it.
_CONFIG = {
    "jax_disable_most_optimizations": False,
    "jax_optimization_level": "UNKNOWN",
    "jax_exec_time_optimization_effort": 0.0,
    "jax_cpu_enable_async_dispatch": True,
}
_LOCAL_FLAG = re.compile(r"dump|/|force_host_platform_device_count")


def _setup(program: Program, options: Options, devices: Sequence[Any]) -> Setup:
    flags = [flag for flag in shlex.split(os.environ.get("XLA_FLAGS", "")) if not _LOCAL_FLAG.search(flag)]
    settings = jax.config.values
    here = jax.default_backend() if device_count(program) <= jax.device_count() else "cpu"  # which can be simulated
    return Setup(
        backend=devices[0].platform if devices else here,
        x64=jax.config.jax_enable_x64 or needs_x64(program),
        xla_flags=shlex.join(flags),
        config={name: settings[name] for name, default in _CONFIG.items() if settings.get(name, default) != default},
        compiler_options={k: v for k, v in options.items() if not _LOCAL_FLAG.search(f"{k}={v}")},
    )


def store_variant(
    folder: CaptureFolder, module: Any, arguments: Sequence[Any] | None, options: Options, on: Sequence[Any] = ()
) -> Variant:
    ops, notes = count_ops(module), []
    program, cut = cut_callbacks(parse(module, folder.store, arguments))
    if cut:
        notes.append(f"{', '.join(cut)} cannot run outside your process; seeded inputs stand in for the results.")
    if not program.outputs:
        raise XlaminError(" ".join([*notes, "It computes nothing that XLA could be blamed for."]))
    file = f"program-{fingerprint(program)}.json"
    storage.write_json(folder.path / file, program)
    return Variant(file, _setup(program, options, on), ops, devices=device_count(program), notes=notes)
