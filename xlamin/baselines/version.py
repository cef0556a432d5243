"""Defines the baseline that runs the same script under another release of jax.

An old jaxlib reads only old StableHLO, so it gets the Python.
"""

from dataclasses import dataclass

from xlamin.baselines.base import Baseline
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program
from xlamin.worker.environments import check_name


@dataclass(frozen=True)
class Version(Baseline):
    name = "version"
    is_built_ahead = False
    needs_own_script = True
    advice = "Pin jax to the release that it was compared with."
    matter = "This is a difference between releases of JAX and XLA: the script is the same under both."

    def __post_init__(self) -> None:
        check_name(self.argument)

    @property
    def phrase(self) -> str:
        return f"on jax {self.argument.strip()}"

    @property
    def release(self) -> str:
        return self.argument

    def apply(self, program: Program) -> Comparison:
        return Comparison(program, "elsewhere", version=self.argument)
