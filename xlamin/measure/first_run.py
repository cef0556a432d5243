"""Compiles, runs and profiles a program once, to see where its time and memory go before anything is tried."""

import time
from dataclasses import dataclass, field

from msgspec import Struct

from xlamin.measure.bench import Bench
from xlamin.measure.buffers import Buffer, Footprint, footprint, largest_buffers
from xlamin.measure.collectives import gathering_ops
from xlamin.measure.hlo import Optimized
from xlamin.measure.profile import Kernel, profile_in
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program
from xlamin.program.size import host_dispatches, op_count
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import compare, compiler, script

# For a profile. The more calls it has, the surer it is that each kernel ran once undisturbed.
_MOST_CALLS, _MOST_SECONDS, _MOST_EVENTS = 10, 0.6, 200_000


class Compilation(Struct, frozen=True):
    seconds: float = 0.0
    in_passes: float = 0.0  # of those; the rest is mostly code generation
    passes: tuple[tuple[str, float], ...] = ()  # the slowest, with their seconds; none if they were not traced


@dataclass
class FirstRun:
    ops: int = 0
    failure: WorkerFailure | None = None
    compilation: Compilation = Compilation()
    footprint: Footprint | None = None
    buffers: list[Buffer] = field(default_factory=list)
    gathering: list[int] = field(default_factory=list)  # see `gathering_ops`
    fits: bool = True  # otherwise it was compiled and not run
    building_seconds: float = 0.0  # to trace, lower and compile it
    seconds: float = 0.0  # of a call
    makes_nan: bool = False  # of finite inputs
    kernels: list[Kernel] = field(default_factory=list)


def first_run(bench: Bench, program: Program, *, with_passes: bool = False, only_compile: bool = False) -> FirstRun:
    run = FirstRun(op_count(program))
    try:
        with bench.trial(bench.lift(Comparison(program, "none"), scoped=True), reuse=False) as trial:
            if bench.setup.target:
                trial.warm_compiler()  # its first use takes longer than most programs
            start = time.monotonic()
            seconds, in_passes, passes = trial.ask(compiler.compile_suspect, with_passes)
            run.building_seconds = time.monotonic() - start
            run.compilation, run.footprint = Compilation(seconds, in_passes, tuple(passes)), footprint(trial, "slow")
            module = Optimized(trial.ask(compiler.optimized), program)
            run.buffers = largest_buffers(module, run.footprint.scratch)
            run.gathering = gathering_ops(module)
            run.fits = run.footprint.fits or bool(bench.setup.target)
            if run.fits and not (bench.setup.target or only_compile):
                run.seconds = trial.ask(script.block, "slow", seconds=0.02, least=2)[0]
                run.makes_nan = trial.ask(compare.makes_nan, "slow")
                calls = min(
                    _MOST_CALLS, _MOST_SECONDS / run.seconds, _MOST_EVENTS / max(1, host_dispatches(program.ops))
                )
                run.kernels = profile_in(trial, module, max(1, int(calls)))
    except WorkerFailure as failure:
        failure.compiled |= run.footprint is not None  # a failure knows only of its own request
        run.failure = None if run.seconds else failure
    return run


def run_again(bench: Bench, program: Program) -> FirstRun:
    """Calls the program without timing or profiling it. The worker may remember its compilation from other values."""
    run = FirstRun(op_count(program))
    try:
        with bench.trial(bench.lift(Comparison(program, "none"))) as trial:
            run.fits = footprint(trial, "slow").fits
            if run.fits:
                trial.first_call("slow")
                run.makes_nan = not bench.setup.target and trial.ask(compare.makes_nan, "slow")
    except WorkerFailure as failure:
        failure.compiled = True
        run.failure = failure
    return run
