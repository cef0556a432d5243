"""Finds the largest exchange between devices in a compiled module. Unlike a time, it has no noise."""

import re

from msgspec import Struct

from xlamin.measure.bench import Bench
from xlamin.measure.hlo import Optimized
from xlamin.program.comparison import Comparison
from xlamin.program.edit import suspect_of
from xlamin.program.graph import Program
from xlamin.program.sharding.ops import PLACED, device_count
from xlamin.worker.runner import compiler

_OPCODE = re.compile(r"all-gather|all-reduce|all-to-all|reduce-scatter|collective-permute|collective-broadcast")
_KEPT_SHARE = 0.25
GATHERING = ("all-gather", "all-to-all")  # the exchanges that an op under shard_map could do without


class Collective(Struct, frozen=True):
    opcode: str
    share: float  # its bytes over those of the module's largest array

    def is_kept_by(self, others: list["Collective"]) -> bool:
        """Returns whether one of the others is of this kind, and has not shrunk to a token beside the other arrays."""
        return any(each.opcode == self.opcode and each.share >= _KEPT_SHARE * self.share for each in others)


def collectives(bench: Bench, program: Program) -> list[Collective]:
    """Returns those that XLA compiles the program to, the largest first."""
    if device_count(program := suspect_of(program)) == 1:
        return []
    with bench.trial(bench.lift(Comparison(program, "none"))) as trial:
        instructions = list(Optimized(trial.ask(compiler.optimized), program).scheduled())
    sizes = [max((size for size, _ in each.arrays), default=0) for each in instructions]
    named = ((_OPCODE.match(each.opcode), size) for each, size in zip(instructions, sizes))
    largest = max(1, *sizes)
    return sorted((Collective(name[0], size / largest) for name, size in named if name), key=lambda each: -each.share)


def gathering_ops(module: Optimized) -> list[int]:
    """Returns the ids of the ops that wait for a large exchange which the program does not ask for."""
    scheduled = list(module.scheduled()) if module.is_partitioned else []
    largest = max((size for each in scheduled for size, _ in each.arrays), default=0)
    large = [each for each in scheduled if any(size >= _KEPT_SHARE * largest for size, _ in each.arrays)]
    exchanges = (each for each in large if each.opcode.startswith(GATHERING))
    unasked = (each for each in exchanges if not any(op.name in PLACED for op in module.ops(each)))
    return [op.id for each in unasked for op in module.served_ops(each)[:1]]
