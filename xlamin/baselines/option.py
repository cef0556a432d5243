"""One XLA option or pass changed."""

import re
from collections.abc import Iterator

from xlamin.baselines.base import Baseline, Profile
from xlamin.errors import XlaminError
from xlamin.program.comparison import Comparison, Options
from xlamin.program.graph import Program

DISABLE = "xla_disable_hlo_passes"
# Options come and go between versions. One that the compiler at hand lacks raises, and is passed over.
BACKEND_OPTIONS = {
    "cpu": (
        "xla_cpu_experimental_ynn_fusion_type=",
        "xla_cpu_use_xnnpack=false",
        "xla_cpu_use_fusion_emitters=false",
        "xla_cpu_use_onednn=true",
        "xla_cpu_multi_thread_eigen=false",
        "xla_cpu_copy_insertion_use_region_analysis=true",
        "xla_cpu_enable_concurrency_optimized_scheduler=false",
        "xla_cpu_prefer_vector_width=128",
        "xla_llvm_disable_expensive_passes=true",
        "xla_backend_optimization_level=0",
    ),
    "gpu": (
        "xla_gpu_enable_command_buffer=",
        "xla_gpu_enable_triton_gemm=false",
        "xla_gpu_enable_cublaslt=true",
        "xla_gpu_autotune_level=0",
        "xla_gpu_enable_latency_hiding_scheduler=true",
        "xla_gpu_copy_insertion_use_region_analysis=true",
        "xla_gpu_deterministic_ops=true",
    ),
}
_USUAL_PASSES = ("fusion", "priority-fusion", "constant_folding", "algsimp")
_SPELLING = re.compile(r"(?:--)?([a-z_0-9]+)=([\w,.+-]*)", re.ASCII)


def parse_option(text: str) -> Options:
    if not (match := _SPELLING.fullmatch(text)):
        raise XlaminError(f"{text!r} is not an XLA option. Give one like option:{DISABLE}=fusion.")
    name, value = match.groups()
    return {
        name: value.lower() == "true"
        if value.lower() in ("true", "false")
        else int(value)
        if value.isdigit()
        else value
    }


class Option(Baseline):
    name = "option"
    matter = "This looks like a bug in XLA: one option changes it, and the results stay the same."

    def __init__(self, argument: str = "") -> None:
        super().__init__(argument)
        if argument:
            parse_option(argument)

    @property
    def phrase(self) -> str:
        return f"with {self.argument}"

    def compare(self, program: Program) -> Comparison:
        return Comparison(program, "jit", options=parse_option(self.argument))

    def starts(self, program: Program, profile: Profile) -> Iterator[tuple[Baseline, Program]]:
        usual = [f"{DISABLE}={name}" for name in _USUAL_PASSES] + [
            o for each in BACKEND_OPTIONS.values() for o in each[:3]
        ]
        for argument in [self.argument] if self.argument else usual:
            yield Option(argument), program
