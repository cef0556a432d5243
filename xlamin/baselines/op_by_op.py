"""As under `jax.disable_jit()`, with loops driven from the host."""

from xlamin.baselines.base import Baseline
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program
from xlamin.program.size import host_dispatches

_LEAST_DISPATCH_SECONDS = 1e-5
_MOST_DISPATCHES = 20_000


class OpByOp(Baseline):
    name = "op-by-op"
    phrase = "op by op"
    advice = "Call the function under `jax.disable_jit()`, or write its loops as Python loops."

    def compare(self, program: Program) -> Comparison | None:
        return Comparison(program, "host") if host_dispatches(program.ops) > 1 else None

    def could_win(self, program: Program, symptom: str, seconds: float) -> bool:
        return host_dispatches(program.ops) < (
            seconds / _LEAST_DISPATCH_SECONDS if symptom == "run" else _MOST_DISPATCHES
        )
