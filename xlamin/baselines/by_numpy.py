"""Defines the baseline that has NumPy do some ops, between jitted parts before and after them.

It is for a kernel that is slow however it is spelled.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec.structs import replace

from xlamin.baselines.base import Baseline, Clues
from xlamin.baselines.respelled import Respelled
from xlamin.baselines.respellings import IN_NUMPY
from xlamin.lift.rules.helpers import HELPER
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Op, Program, Stage


class Numpy(Respelled):
    name = "numpy"
    finds = ("run",)
    cures = ("run",)
    matter = "This is a missed optimisation, not a bug: NumPy computes the same values sooner on the same processor."
    rules = for_time = IN_NUMPY

    @property
    def advice(self) -> str:  # type: ignore[override]
        return f"Split the jitted function, and between its parts compute it {self.phrase}, at:"

    def candidates(self, program: Program, clues: Clues) -> Iterator[Baseline]:
        return super().candidates(program, clues) if clues.backend == "cpu" else iter(())

    def deeper(self, program: Program) -> Iterator[Respelled]:
        return iter(())

    def within_reach(self, program: Program) -> Sequence[Op]:
        """Returns only the top-level ops. The body of a loop is traced, so NumPy cannot act there."""
        return program.ops

    def apply(self, program: Program) -> Comparison | None:
        respelled = super().apply(program)
        if not respelled or not respelled.other:
            return None
        runs = groupby(respelled.other.ops, key=lambda op: op.id if op.name == HELPER else None)
        ops = [replace(op, stage=Stage(-1 - k, "part")) for k, (_, run) in enumerate(runs) for op in run]
        return Comparison(program, "eager", other=replace(respelled.other, ops=tuple(ops)))
