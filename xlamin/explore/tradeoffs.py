"""Measures forms of a function that are cheaper to compile, and counts compiling and all the calls together."""

from collections.abc import Iterator
from typing import NamedTuple

from xlamin.baselines.base import Baseline
from xlamin.baselines.option import Option
from xlamin.explore.examination import Examination
from xlamin.program.size import op_count
from xlamin.symptoms.compile import Compile
from xlamin.symptoms.run import Run

CHEAPER_COMPILING = {
    "cpu": (Option("xla_backend_optimization_level=0"), Option("xla_cpu_opt_preset=CPU_OPT_PRESET_FAST_COMPILE")),
}


class Tradeoff(NamedTuple):
    baseline: Baseline
    compiling: tuple[float, float]  # the seconds of one compilation, as it is and in this form
    calling: tuple[float, float]  # those of one call
    saved: float  # in this run, tracing included


def tradeoffs(whole: Examination, short: Examination, baselines: list[Baseline], least: float) -> Iterator[Tradeoff]:
    """Yields each form that gives the same values and compiles sooner, by more than `least` seconds.

    `short` may have its loops shortened.
    """
    function, variant = whole.function, whole.variant
    tracing = (function.trace_seconds + function.lower_seconds) / max(1, function.compilations)
    compiling, calling = short.explorer(Compile(floor=1.0)), short.explorer(Run(floor=0.01))
    for baseline in baselines:
        if not (comparison := baseline.apply(short.suspect)):
            continue
        compiled = compiling.result(baseline)
        # The worker's ratios are applied to what the script itself spent.
        ops_left = op_count(comparison.other or comparison.program) / op_count(comparison.program)
        saved = variant.compile_seconds * (1 - compiled.left) + tracing * (1 - ops_left)
        if not (compiled.is_usable and compiled.seen and saved > least):
            continue
        called = calling.result(baseline)
        if called.is_usable and called.seen:
            saved += variant.calls * short.call_seconds * (1 - called.left)
            seconds = variant.compile_seconds, short.call_seconds
            yield Tradeoff(
                baseline, (seconds[0], seconds[0] * compiled.left), (seconds[1], seconds[1] * called.left), saved
            )
