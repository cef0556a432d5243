"""Defines a Comparison, which is two ways of computing the same values, and the Setup that they run under."""

import re
import shlex
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from xlamin.program.graph import Program, needs_x64

Option = bool | int | float | str
Options = dict[str, Option]
DISABLE = "xla_disable_hlo_passes"
GPU_COMPILER = "gpu-compiler"  # the platform of a process that runs on the CPU, and compiles for a target

# How the baseline runs: a dispatch a stage; a jit a stage, with no compilation shared; an op at a time from the host;
# as one jit; as one jit that takes the captured arrays as arguments; as one jit on one device; by another jaxlib;
# or not at all.
Way = Literal["eager", "staged", "host", "jit", "arguments", "one-device", "elsewhere", "none"]


class Setup(Struct, frozen=True):
    """Holds what the user's script had set, which travels to the workers and into the repro."""

    backend: str = "cpu"
    x64: bool = False
    xla_flags: str = ""
    config: Options = {}
    compiler_options: Options = {}
    target: str = ""  # XLA's config of a GPU that is not there: programs are compiled for it, and never run on it
    first_bad: str = ""  # the release of jax that brought the fault, which then runs the suspect
    is_x64_added: bool = False  # the script had it off; where it is on, that is only to spell 64-bit types
    has_used_heap: bool = False  # the fault is page faults, so the script first frees a large array: see heap.py
    local: dict[str, str] = {}  # environment variables for the workers, which hold for this machine only

    def published(self, comparison: "Comparison | None") -> "Setup":
        """Returns the setup for a repro and its report: without local variables, or an x64 that nothing needs."""
        programs = filter(None, (comparison.program, comparison.other) if comparison else ())
        x64 = self.x64 and (not self.is_x64_added or any(map(needs_x64, programs)))
        return replace(self, x64=x64, local={})

    @property
    def disabled_passes(self) -> list[str]:
        """Lists the passes that the user has turned off. A list on the jit replaces all others, and flags add up."""
        if DISABLE in self.compiler_options:
            lists = [str(self.compiler_options[DISABLE])]
        else:
            lists = [flag.partition("=")[2] for flag in shlex.split(self.xla_flags) if flag.startswith(f"--{DISABLE}=")]
            if not self.config.get("jax_compiler_enable_remat_pass", True):
                lists.append("rematerialization")
        return [name for name in ",".join(lists).split(",") if name]

    def keeping_disabled(self, options: Options) -> Options:
        """Returns the options with the user's disabled passes joined to theirs, which would turn those on again."""
        if DISABLE not in options:
            return options
        names = dict.fromkeys([*self.disabled_passes, *str(options[DISABLE]).split(",")])
        return options | {DISABLE: ",".join(filter(None, names))}

    def options_with(self, options: Options) -> Options:
        """Returns the `compiler_options` of a jit that is the user's, but for these options."""
        return self.compiler_options | self.keeping_disabled(options)

    @property
    def platform(self) -> str:
        return GPU_COMPILER if self.target else self.backend

    @property
    def card(self) -> str:
        named = re.search(r'device_description_str ?: ?"(.+?)"', self.target)
        return named[1] if named else "NVIDIA GPU"

    @property
    def uses_accelerator(self) -> bool:
        return self.platform not in ("cpu", GPU_COMPILER)


class Comparison(Struct, frozen=True):
    """Holds a suspect and its baseline.

    The suspect is `program` under one jit. The baseline is `other`, or else the same program, run in some `way`.
    `other` has the same inputs, though it may donate different ones.
    """

    program: Program
    way: Way
    other: Program | None = None
    options: Options = {}
    version: str | None = None
