"""The commands with which a maintainer tries a module in XLA's own tools."""

import shlex

from xlamin.program.comparison import Setup

TARGET_CONFIG = "gpu_target_config.pbtxt"
# Each backend's name for hlo_runner_main, and for the other tools. None of them can be built for a TPU.
_NAMES = {"cpu": ("host", "CPU"), "gpu": ("gpu", "CUDA")}


def commands(setup: Setup) -> list[str]:
    if setup.backend not in _NAMES:
        return []
    device_type, platform = _NAMES[setup.backend]
    options = (
        f"--{name}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in setup.compiler_options.items()
        if name.startswith("xla_")
    )
    flags = " ".join([*setup.xla_flags.split(), *options])
    compile_only = ["hlo-opt", f"--platform={platform}", "--stage=hlo"]
    if setup.target:
        tools = [[*compile_only, f"--xla_gpu_target_config_filename={TARGET_CONFIG}", "--xla_gpu_autotune_level=0"]]
    else:
        tools = [
            ["hlo_runner_main", f"--device_type={device_type}", "--num_repeats=20", "--profile_execution=true"],
            ["run_hlo_module", f"--platform={platform}", "--reference_platform=Interpreter"],
            compile_only,
        ]
    environment = f"XLA_FLAGS={shlex.quote(flags)} " if flags else ""
    return [f"{environment}{shlex.join(tool)} reduced.hlo" for tool in tools]
