"""Defines the baseline that computes the same values with no sharding.

It shows faults of the partitioner, which may be there without jit too.
"""

from msgspec.structs import replace

from xlamin.baselines.base import Baseline, Plainness
from xlamin.measure.bench import Bench
from xlamin.measure.collectives import collectives
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program
from xlamin.program.prune import prune
from xlamin.program.sharding.ops import device_count
from xlamin.program.sharding.unshard import unsharded


class OneDevice(Baseline):
    name = "one-device"
    finds = ("crash", "mismatch")
    phrase = "on one device"
    advice = "Run this function on one device, or shard its arrays along other dimensions."
    matter = "Sharding makes the difference. It may be the cost of communication, or a choice of XLA's partitioner."
    is_narrow = True
    plainness = Plainness.NO_JIT

    def apply(self, program: Program) -> Comparison | None:
        if device_count(program) == 1:
            return None
        other = unsharded(program)
        if len((tidy := prune(other)).outputs) == len(other.outputs):  # it drops an output that repeats another
            other = tidy
        inputs = tuple(replace(each, sharding=None, donated=False) for each in program.inputs)
        return Comparison(program, "one-device", other=replace(other, inputs=inputs))

    def can_be_timed(self, bench: Bench, program: Program) -> bool:
        """Returns whether the program runs on an accelerator, or has a collective.

        Without a collective, simulated devices are slow only because they share the cores.
        """
        return bench.setup.backend != "cpu" or bool(collectives(bench, program))
