"""Defines the baseline that runs as under `jax.disable_jit()`, with loops driven from the host."""

import math

from xlamin.baselines.base import Baseline, Plainness
from xlamin.measure.bench import Bench
from xlamin.measure.work import traffic_without_jit
from xlamin.program.comparison import Comparison
from xlamin.program.graph import SCAN, WHILE, Program, stage_count, walk
from xlamin.program.sharding.ops import shard_maps
from xlamin.program.size import host_dispatches

_LEAST_DISPATCH_SECONDS = 1e-5


class OpByOp(Baseline):
    name = "op-by-op"
    finds = ("crash", "mismatch", "run")
    phrase = "op by op"
    advice = "Call the function under `jax.disable_jit()`, or write its loops as Python loops."
    plainness = Plainness.NO_JIT
    undoes = ("copied", "recomputed", "in_loop", "fused")

    def apply(self, program: Program) -> Comparison | None:
        return Comparison(program, "host") if host_dispatches(program.ops) > 1 else None

    def least_dispatch_seconds(self, program: Program) -> float:
        return host_dispatches(program.ops) * _LEAST_DISPATCH_SECONDS

    def least_run_seconds(self, bench: Bench, program: Program) -> float:
        """Returns the time that a suspect must take for this to be worth timing, or infinity if it never is.

        It never is where `eager` tells as much, as the two differ mainly in loops. Nor is it with a shard_map, in which
        JAX may compile for each dispatch.
        """
        has_loops = any(op.name in (SCAN, WHILE) for op in walk(program.ops))
        if shard_maps(program) or not (has_loops or stage_count(program.ops) == 1):
            return math.inf
        return self.least_dispatch_seconds(program) + traffic_without_jit(program) / bench.peak.bytes
