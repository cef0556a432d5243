"""Defines the baseline that removes the outer jit and keeps the inner ones: what people mean by "without jit"."""

from xlamin.baselines.base import Baseline, Plainness
from xlamin.measure.bench import Bench
from xlamin.measure.work import traffic_without_jit
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program, stage_count

_LEAST_DISPATCH_SECONDS = 6e-6  # on JAX's fast path


class Eager(Baseline):
    name = "eager"
    finds = ("crash", "mismatch", "run")
    phrase = "without the outer jit"
    advice = "Remove the outer `jax.jit`, and keep the inner ones."
    plainness = Plainness.NO_JIT
    undoes = ("recomputed", "fused")

    def apply(self, program: Program) -> Comparison | None:
        return Comparison(program, "eager") if stage_count(program.ops) > 1 else None

    def least_run_seconds(self, bench: Bench, program: Program) -> float:
        return stage_count(program.ops) * _LEAST_DISPATCH_SECONDS + traffic_without_jit(program) / bench.peak.bytes
