"""Makes inputs that stand in for a Program's intermediate values."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from xlamin.lift.names import stand_in_name
from xlamin.lift.steps import lift_steps
from xlamin.measure.bench import Bench
from xlamin.program.graph import Input, Op, Program, Var
from xlamin.program.numbers import Range
from xlamin.program.sharding.unshard import unsharded
from xlamin.program.values import default_range, seeded
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import stepwise


class Probe:
    """Makes stand-ins with the real values, or with seeded ones in the real range.

    Ranges are read once, from the first Program. Edits keep variable ids, so they serve all the later ones.
    """

    def __init__(self, bench: Bench, program: Program) -> None:
        self._bench, self._program = bench, program
        self._ranges: dict[int, Range] | None = {} if bench.setup.target else None  # a compiler sees no values
        self._real: dict[Var, Input] = {}
        self._real_in: Program | None = None

    def _steps(self, program: Program) -> dict[str, Any]:
        return lift_steps(unsharded(program), self._bench.setup, self._bench.store, enter_regions=True)

    def seeded(self, wanted: Sequence[tuple[Var, Op]]) -> list[Input]:
        return [self._seeded(var, stand_in_name(op)) for var, op in wanted]

    def _seeded(self, var: Var, name: str) -> Input:
        if self._ranges is None:
            self._ranges = {}
            with suppress(WorkerFailure):  # a program that crashes op by op as well gets default ranges
                found = self._bench.ask(stepwise.ranges, self._steps(self._program))
                self._ranges = {id: (low, high) for id, low, high in found}
        return seeded(Input(var, name, *self._ranges.get(var.id, default_range(var.type))))

    def real(self, program: Program, wanted: Sequence[tuple[Var, Op]]) -> list[Input]:
        """Returns inputs with the values that the variables have in `program`, or seeded ones if it cannot run."""
        if program is not self._real_in:  # so that no answer depends on which moves were built before
            self._real, self._real_in = {}, program
        missing = [(var, stand_in_name(op)) for var, op in wanted if var not in self._real]
        if missing and not self._bench.setup.target:
            with tempfile.TemporaryDirectory(dir=self._bench.store.folder) as folder, suppress(WorkerFailure):
                ids = [var.id for var, _ in missing]
                self._bench.ask(stepwise.save_values, self._steps(program), ids, str(Path(folder).resolve()))
                for var, name in missing:
                    array = np.fromfile(f"{folder}/{var.id}", np.uint8).view(var.type.numpy).reshape(var.type.shape)
                    self._real[var] = self._bench.store.input(var, name, array)
        return [self._real.get(var) or self._seeded(var, stand_in_name(op)) for var, op in wanted]
