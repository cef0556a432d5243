"""Writes the commands with which a maintainer compiles, in XLA's own tools, what JAX compiled."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from xlamin.program.comparison import DISABLE, Options, Setup

TARGET_CONFIG = "gpu_target_config.pbtxt"
_PARTITIONING = "partitioning.pbtxt"
_DEVICE_TYPES = {"cpu": "host", "gpu": "gpu"}  # as hlo_runner_main names them; no tool can be built for a TPU

# The debug options that JAX sets when one of its settings is not at its default.
_OPTIONS_OF_SETTINGS: dict[str, Options] = {
    "jax_compiler_enable_remat_pass": {DISABLE: "rematerialization"},
    "jax_cpu_flush_subnormals": {"xla_cpu_ftz": False},
    "jax_disable_most_optimizations": {"xla_backend_optimization_level": 0, "xla_llvm_disable_expensive_passes": True},
}
_SHARDY = "jax_use_shardy_partitioner"
_RUNTIME_SETTINGS = ("jax_cpu_enable_async_dispatch",)  # the compiler never sees these
_OPTIMIZED_DUMP = re.compile(r"slow/.*after_optimizations\.txt")


@dataclass(frozen=True)
class Commands:
    """Writes the commands for modules that were compiled under one Setup. The draft's template lists them."""

    setup: Setup

    def listing(self, devices: int = 1, card: str = "", attached: Sequence[str] = ()) -> str:
        """Returns shell lines, each under a comment on what it does, or nothing if no tool can take the program.

        The program is sharded over `devices`, `card` describes the accelerator, and `attached` names the dumps.
        """
        setup = self.setup
        if setup.backend not in _DEVICE_TYPES or (setup.target and devices > 1):
            return ""  # only hlo_runner_main can be told how to partition, and it needs the cards
        lines = []
        if devices > 1:
            lines += ["# say how JAX partitions it", _write_partitioning(setup, devices)]
        flags = " ".join(_xla_flags(setup, devices))
        environment = f"XLA_FLAGS={shlex.quote(flags)} " if flags else ""
        has_optimized = any(map(_OPTIMIZED_DUMP.fullmatch, attached))
        for purpose, words in _tools(setup, devices, card, has_optimized).items():
            lines += [f"# {purpose}", environment + shlex.join(words)]
        return "\n".join(lines)

    @property
    def settings_left_out(self) -> list[str]:
        """Lists the settings that reached the compiler, but for which XLA's tools have no flag."""
        covered = {*_OPTIONS_OF_SETTINGS, _SHARDY, *_RUNTIME_SETTINGS}
        settings = self.setup.config | self.setup.compiler_options
        return [f"{name}={value}" for name, value in settings.items() if name not in covered and name[:4] != "xla_"]


def commands(setup: Setup) -> Commands:
    return Commands(setup)


def uses_shardy(setup: Setup) -> bool:
    return bool(setup.config.get(_SHARDY, True))


def _tools(setup: Setup, devices: int, card: str, has_optimized: bool) -> dict[str, list[str]]:
    """Returns the words of each command, by its purpose."""
    platform = "CPU" if setup.backend == "cpu" else "ROCM" if re.search("rocm|amd", card, re.IGNORECASE) else "CUDA"
    compiler = ["hlo-opt", f"--platform={platform}", "--stage=hlo"]
    if setup.target:
        absent_card = [f"--xla_gpu_target_config_filename={TARGET_CONFIG}", "--xla_gpu_autotune_level=0"]
        return {"compile it": [*compiler, *absent_card, "reduced.hlo"]}

    device_type = f"--device_type={_DEVICE_TYPES[setup.backend]}"
    runner = ["hlo_runner_main", device_type, "--num_repeats=20"]
    if setup.backend == "cpu":  # whose client ignores the profile, so that each run would be printed as 0 ns
        purpose = "run it 20 times (the tool gives no times on the CPU)"
    else:
        purpose = "time it"
        runner.append("--profile_execution=true")
    if devices > 1:
        runner += [f"--execution_options_path={_PARTITIONING}", f"--num_partitions={devices}", "--num_replicas=1"]
    tools = {purpose: [*runner, "reduced.hlo"]}
    if has_optimized:
        no_passes = ["--run_xla_backend_only=true", *(["--is_spmd_partitioned_module=true"] if devices > 1 else [])]
        tools["the same, as JAX optimised it"] = [*runner, *no_passes, "reduced.optimized.hlo"]
    if devices == 1:  # these two tools cannot be told how to partition
        checker = ["run_hlo_module", f"--platform={platform}", "--reference_platform=Interpreter"]
        tools |= {"check its values": [*checker, "reduced.hlo"], "compile it": [*compiler, "reduced.hlo"]}
    return tools


def _xla_flags(setup: Setup, devices: int) -> list[str]:
    """Lists the flags in the order in which JAX applies them, since the last value of a flag wins."""
    users_flags = shlex.join(flag for flag in shlex.split(setup.xla_flags) if not flag.startswith(f"--{DISABLE}="))
    options: Options = {}
    if setup.backend == "cpu":
        options["xla_cpu_enable_fast_min_max"] = False  # the tools' default lets min and max drop a NaN
        if devices > 1:
            options["xla_force_host_platform_device_count"] = devices
    for setting in setup.config:
        options |= _OPTIONS_OF_SETTINGS.get(setting, {})
    options |= {name: value for name, value in setup.compiler_options.items() if name.startswith("xla_")}
    if setup.disabled_passes:  # given once, since the lists of this flag add up
        options[DISABLE] = ",".join(setup.disabled_passes)
    own = (f"--{name}={str(value).lower() if isinstance(value, bool) else value}" for name, value in options.items())
    return [*filter(None, [users_flags]), *own]


def _write_partitioning(setup: Setup, devices: int) -> str:
    """Returns a command that writes ExecutionOptions. Only newer builds of the runner have a flag for Shardy."""
    counts = f"num_replicas: 1 num_partitions: {devices}"
    text = f"{counts} use_spmd_partitioning: true use_shardy_partitioner: {str(uses_shardy(setup)).lower()}"
    return f"echo {shlex.quote(text)} > {_PARTITIONING}"
