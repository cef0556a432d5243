"""As under `jax.disable_jit()`, with loops driven from the host."""

from xlamin.baselines.base import Baseline
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program
from xlamin.program.size import host_dispatches

_LEAST_DISPATCH_SECONDS = 1e-5


class OpByOp(Baseline):
    name = "op-by-op"
    phrase = "op by op"
    advice = "Call the function under `jax.disable_jit()`, or write its loops as Python loops."

    def apply(self, program: Program) -> Comparison | None:
        return Comparison(program, "host") if host_dispatches(program.ops) > 1 else None

    def least_run_seconds(self, program: Program) -> float:
        return host_dispatches(program.ops) * _LEAST_DISPATCH_SECONDS
