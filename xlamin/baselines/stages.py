"""Each stage under its own jit. A repeated stage compiles each time that it occurs, as it does in the suspect."""

from xlamin.baselines.base import Baseline
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program, stages

_LEAST_COMPILE_SECONDS = 0.015


class Stages(Baseline):
    name = "stages"
    phrase = "as a chain of smaller jits"

    def compare(self, program: Program) -> Comparison | None:
        return Comparison(program, "staged") if len(stages(program.ops)) > 1 else None

    def could_win(self, program: Program, symptom: str, seconds: float) -> bool:
        return symptom != "compile" or len(stages(program.ops)) * _LEAST_COMPILE_SECONDS < seconds
