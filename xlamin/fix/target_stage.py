"""Rehearsals for a GPU that is not there: results from the CPU, and costs and crashes from the target's compiler."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from xlamin.capture.target import Target
from xlamin.fix.instructions import Instructions
from xlamin.fix.rehearsal import Rehearsal, Stage
from xlamin.measure.buffers import footprint
from xlamin.measure.lab import Lab
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program
from xlamin.worker.client import WorkerFailure

CAVEAT = "Compiling and memory were measured on the target's compiler. Results and run times are the CPU's."


@dataclass(kw_only=True)
class TargetStage(Stage):
    lab: Lab
    programs_of: Callable[[Target, str], list[Program]]  # runs a script, and gives the function as the target gets it
    _programs: dict[tuple[tuple[Path, bytes], ...], list[Program]] = field(default_factory=dict)

    def run(self, instructions: Instructions, contents: Mapping[Path, bytes] | None = None) -> Rehearsal:
        rehearsal, contents = super().run(instructions, contents), contents or {}
        own = list(rehearsal.of(instructions.function).values())
        if instructions.without_jit or not own:
            return rehearsal
        if (key := tuple(contents.items())) not in self._programs:
            self.runs += 1
            self._programs[key] = self.programs_of(self.patched(instructions.target, contents), instructions.function)
        try:
            costs = [self._costs(program) for program in self._programs[key]]
        except WorkerFailure as failure:
            rehearsal.failure = failure.first_line
            return rehearsal
        if not costs:
            rehearsal.failure = "a function that could not be lowered for the target"
            return rehearsal
        for calls in own:  # only their sum of seconds and their most bytes are read
            calls.compile_seconds = sum(seconds for seconds, _ in costs) / len(own)
            calls.bytes = max(size for _, size in costs)
        return rehearsal

    def _costs(self, program: Program) -> tuple[float, int]:
        with self.lab.trial(self.lab.lift(Comparison(program, "none")), fresh=True) as trial:
            trial.warm_compiler()
            return trial.first_call("slow"), footprint(trial, "slow").total
