"""Defines the baseline that puts each stage under its own jit.

A repeated stage compiles each time that it occurs, as it does in the suspect.
"""

from xlamin.baselines.base import Baseline, Plainness
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program, stage_count

_LEAST_COMPILE_SECONDS = 0.015


class Stages(Baseline):
    name = "stages"
    finds = ("compile",)
    phrase = "as a chain of smaller jits"
    plainness = Plainness.SMALL_EDIT

    def apply(self, program: Program) -> Comparison | None:
        return Comparison(program, "staged") if stage_count(program.ops) > 1 else None

    def least_compile_seconds(self, program: Program) -> float:
        return stage_count(program.ops) * _LEAST_COMPILE_SECONDS
