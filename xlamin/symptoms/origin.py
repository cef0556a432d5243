"""Where in a program a wrong result begins, and what in XLA makes it."""

import re
from bisect import bisect_left
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from xlamin.baselines.base import Baseline
from xlamin.baselines.option import DISABLE
from xlamin.lift.writer import OP_SCOPE
from xlamin.measure.lab import Lab
from xlamin.program.comparison import Comparison, Options
from xlamin.program.edit import slice_for
from xlamin.program.graph import Op, Program, reads
from xlamin.symptoms.difference import Difference
from xlamin.worker.client import WorkerFailure

_NO_FMA: Options = {"xla_backend_optimization_level": 0}  # xla_cpu_max_isa has no effect on a single compilation
_NO_SIMPLIFYING: Options = {DISABLE: "algsimp"}
_NO_FUSION: Options = {DISABLE: "fusion,priority-fusion"}
_PRODUCT = re.compile(rf" (?:multiply|divide)\(.*op_name=\"[^\"]*\b{OP_SCOPE}(\d+)\b")


def first_differing(lab: Lab, program: Program, baseline: Baseline, output: int) -> Op:
    """An op behind this output up to which both sides agree, and with which they no longer do."""
    needed = slice_for(program, [program.outputs[output]])

    def differs_after(position: int) -> bool:
        ops, rest = needed.ops[: position + 1], needed.ops[position + 1 :]
        read = {var for op in rest for var in reads(op)}
        live = tuple(var for op in ops for var in op.results if var in read)
        if comparison := baseline.apply(replace(needed, ops=ops, outputs=live)):
            with suppress(WorkerFailure), lab.trial(lab.lift(comparison)) as trial:
                return trial.agreement().differing > 0
        return False

    return needed.ops[bisect_left(range(len(needed.ops) - 1), True, key=differs_after)]


def cause(lab: Lab, comparison: Comparison, seen: Difference) -> str:
    """Follows "It comes from". Each claim is an experiment: without that, the wrong values are gone."""

    def cures(options: Options) -> bool:
        with suppress(WorkerFailure), lab.trial(lab.lift(comparison)) as trial:
            trial.agreement()
            trial.add_options("cured", options)
            return sum(trial.ask("compare.differences", "cured")) <= seen.disputed - seen.wrong
        return False

    if seen.rounding_can_make_it and cures(_NO_FMA):
        twice = " of a product that is computed twice" if _repeats_a_product(lab, comparison.program) else ""
        return f"a fused multiply-add{twice} (xla_backend_optimization_level=0, which makes none, removes it)"
    if cures(_NO_SIMPLIFYING):
        return "an algebraic simplification (disabling algsimp removes it)"
    if seen.non_finite and cures(_NO_FUSION):
        twice = ", which computes a product twice" if _repeats_a_product(lab, comparison.program) else ""
        return f"fusion{twice} (disabling fusion removes it)"
    return ""


def _repeats_a_product(lab: Lab, program: Program) -> bool:
    with suppress(WorkerFailure), lab.trial(lab.lift_scoped(program), reuse=False) as trial:
        return max(Counter(_PRODUCT.findall(trial.ask("arbiter.optimized_hlo"))).values(), default=0) > 1
    return False
