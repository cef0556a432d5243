"""Each stage under its own jit. A repeated stage compiles each time that it occurs, as it does in the suspect."""

from xlamin.baselines.base import Baseline
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program, stages

_LEAST_COMPILE_SECONDS = 0.015


class Stages(Baseline):
    name = "stages"
    phrase = "as a chain of smaller jits"

    def apply(self, program: Program) -> Comparison | None:
        return Comparison(program, "staged") if len(stages(program.ops)) > 1 else None

    def least_compile_seconds(self, program: Program) -> float:
        return len(stages(program.ops)) * _LEAST_COMPILE_SECONDS
