"""Defines the baseline that changes an XLA option or disables a pass, or a few together."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata

from packaging.version import Version

from xlamin import policy
from xlamin.baselines.base import Baseline, Clues, Plainness
from xlamin.errors import XlaminError
from xlamin.measure.bench import Trial
from xlamin.program.comparison import DISABLE, Comparison, Options, Setup
from xlamin.program.graph import Program
from xlamin.worker.runner import compiler

# The first jaxlib that dropped an option, or that accepts it but calls it deprecated or never reads it.
_RETIRED_IN = {
    "xla_cpu_use_xnnpack": "0.8.2",
    "xla_cpu_use_fusion_emitters": "0.11.1",
    "xla_cpu_copy_insertion_use_region_analysis": "0.12.2",
    "xla_gpu_copy_insertion_use_region_analysis": "0.12.2",
}
_BACKEND_OPTIONS = {
    "cpu": (
        "xla_cpu_experimental_ynn_fusion_type=",
        "xla_cpu_use_xnnpack=false",
        "xla_cpu_use_fusion_emitters=false",
        "xla_cpu_use_onednn=true",
        "xla_cpu_multi_thread_eigen=false",
        "xla_cpu_copy_insertion_use_region_analysis=true",
        "xla_cpu_scheduler_type=CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
        "xla_cpu_prefer_vector_width=128",
        "xla_llvm_disable_expensive_passes=true",
        "xla_backend_optimization_level=0",
    ),
    "gpu": (
        "xla_gpu_enable_command_buffer=",
        "xla_gpu_enable_triton_gemm=false",
        "xla_gpu_autotune_level=0",
        "xla_gpu_enable_latency_hiding_scheduler=true",
        "xla_gpu_copy_insertion_use_region_analysis=true",
        "xla_gpu_deterministic_ops=true",
    ),
}
_TRIED_UNASKED = {"cpu": 2, "gpu": 3}  # how many of those are candidates for any program
# Those that decide which intermediates are stored, and in what order.
_MEMORY_OPTIONS = {
    "cpu": (
        "xla_cpu_experimental_ynn_fusion_type=",
        "xla_cpu_use_xnnpack=false",
        f"{DISABLE}=tree_reduction_rewriter",
        "xla_cpu_scheduler_type=CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
        "xla_cpu_copy_insertion_use_region_analysis=true",
    ),
    "gpu": (
        "xla_gpu_enable_latency_hiding_scheduler=false",
        "xla_gpu_enable_triton_gemm=false",
        "xla_gpu_copy_insertion_use_region_analysis=true",
        f"{DISABLE}=multi_output_fusion",
    ),
}
_USUAL_PASSES = {
    "cpu": ("fusion", "constant_folding", "algsimp"),
    "gpu": ("priority-fusion", "constant_folding", "algsimp"),
}
# Each changes how nearly every op is compiled, and so cures many different faults.
_BLANKET = {"fusion", "priority-fusion", "xla_backend_optimization_level=0"}
_SPELLING = re.compile(r"(?:--)?([a-z_0-9]+)=([\w,.+-]*)", re.ASCII)


def backend_options(backend: str) -> list[str]:
    """Lists the options that may change how a program is compiled, the likeliest first."""
    return _still_in_force(_BACKEND_OPTIONS.get(backend, ()))


def memory_options(backend: str) -> list[str]:
    """Lists the options that may change how much memory a program needs."""
    return _still_in_force(_MEMORY_OPTIONS.get(backend, ()))


def _still_in_force(options: Sequence[str]) -> list[str]:
    retired = {name for name, release in _RETIRED_IN.items() if _installed_jaxlib() >= Version(release)}
    return [option for option in options if option.partition("=")[0] not in retired]


@cache
def _installed_jaxlib() -> Version:
    return Version(metadata.version("jaxlib"))


def accepted(trial: Trial, options: Sequence[str]) -> list["Option"]:
    """Returns those of the options that the trial's compiler knows: another release may lack some."""
    return [each for each in map(Option, options) if trial.ask(compiler.accepts, options=each.options)]


def _value(text: str) -> bool | int | str:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return int(text) if text.isdigit() else text


@dataclass(frozen=True)
class Option(Baseline):
    """Compiles with other options. Its argument is NAME=VALUE, or several with spaces between them."""

    name = "option"
    finds = ("run", "compile", "memory")
    cures = ("crash", "mismatch", "run", "compile", "memory")
    least_ratios = {"run": policy.OPTION_RATIO, "compile": policy.COMPILE_OPTION_RATIO}
    matter = "This looks like a bug in XLA: an option changes it, and the results stay the same."
    is_narrow = True
    plainness = Plainness.OPTION
    undoes = ("copied", "recomputed", "fused")
    changes_only_the_jit = True
    short_phrase = "with an XLA option changed"

    def __post_init__(self) -> None:
        if not all(map(_SPELLING.fullmatch, self.argument.split())):
            raise XlaminError(f"{self.argument!r} is not an XLA option. Give one like option:{DISABLE}=fusion.")

    @classmethod
    def all_of(cls, parts: Sequence[Baseline]) -> "Option":
        return cls(" ".join(part.argument for part in parts))

    @property
    def options(self) -> Options:
        settings = _SPELLING.findall(self.argument)
        options: Options = {name: _value(text) for name, text in settings}
        if DISABLE in options:
            options[DISABLE] = ",".join(text for name, text in settings if name == DISABLE)
        return options

    @property
    def parts(self) -> list["Option"]:
        return [*map(Option, self.argument.split())]

    @property
    def is_telling(self) -> bool:
        return _BLANKET.isdisjoint(self.label.split(","))

    @property
    def shows_in_hlo(self) -> bool:
        return self.options.keys() == {DISABLE}

    @property
    def flags(self) -> str:
        """Returns the options as XLA_FLAGS spells them."""
        spelled = {
            name: str(value).lower() if isinstance(value, bool) else value for name, value in self.options.items()
        }
        return " ".join(f"--{name}={value}" for name, value in spelled.items())

    @property
    def label(self) -> str:
        """Returns the settings with commas between them, and a disabled pass by its name alone."""
        return ",".join(setting.removeprefix(f"{DISABLE}=") for setting in self.argument.split())

    @property
    def phrase(self) -> str:
        settings = (f'{each}""' if each.endswith("=") else each for each in self.argument.split())
        return f"with {' and '.join(settings)}"

    @property
    def advice(self) -> str:  # type: ignore[override]
        return self.advice_under(Setup())

    def advice_under(self, setup: Setup) -> str:
        """Returns the advice for a user whose own disabled passes must stay so."""
        return f"Pass `compiler_options={setup.keeping_disabled(self.options)!r}` to `jax.jit`."

    def candidates(self, program: Program, clues: Clues) -> Iterator[Baseline]:
        if clues.options and not self.argument:
            # They go together, as one pass often makes the buffer that another was kept from making.
            return iter([Option.all_of(clues.options)])
        passes = [f"{DISABLE}={name}" for name in _USUAL_PASSES.get(clues.backend, ())]
        options = backend_options(clues.backend)[: _TRIED_UNASKED.get(clues.backend, 0)]
        return map(Option, [self.argument] if self.argument else [*passes[:1], *options[:1], *passes[1:], *options[1:]])

    def apply(self, program: Program) -> Comparison:
        return Comparison(program, "jit", options=self.options)

    def add_to(self, trial: Trial, side: str) -> bool:
        trial.add_options(side, self.options)  # which a stored script can take too
        return True

    def joined(self, other: Baseline) -> Baseline:
        return Option.all_of([self, other])
