"""Shows the kernels within a small loop, which XLA's CPU backend runs as one kernel and profiles as one."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from xlamin import policy
from xlamin.measure.bench import Bench
from xlamin.measure.hlo import Optimized
from xlamin.measure.profile import Kernel, profile_in
from xlamin.measure.work import Work
from xlamin.program.comparison import Comparison, Options
from xlamin.program.graph import SCAN, WHILE, Program, walk
from xlamin.program.shortening import with_fewer_trips
from xlamin.program.size import host_dispatches
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import compiler, script

_OPENED: Options = {"xla_disable_hlo_passes": "small-while-loop-hoisting"}
_PROFILED_OPS = 20_000  # each kernel of each trip is an event of the trace


def with_loops_opened(bench: Bench, program: Program, kernels: Sequence[Kernel], seconds: float) -> list[Kernel]:
    """Returns the kernels with those of each hot loop in its place. They divide the time that the loop took."""
    closed = [each for each in kernels if " while(" in each.hlo and each.share >= policy.HOT_SHARE]
    if not closed or seconds < bench.least_run_gap:
        return list(kernels)
    inner = _kernels_without_hoisting(bench, with_fewer_trips(program, _PROFILED_OPS / host_dispatches(program.ops)))
    loops = {op.id for op in walk(program.ops) if op.name in (SCAN, WHILE)}
    opened = []
    for kernel in kernels:
        own = set(kernel.ops) - loops
        parts = [each for each in inner if kernel in closed and own.intersection(each.ops[:1]) and each.seconds]
        total = sum(each.seconds for each in parts)
        opened += [_as_part(each, kernel, each.seconds / total) for each in parts] or [kernel]
    return sorted(opened, key=lambda each: -each.share)


def _kernels_without_hoisting(bench: Bench, program: Program) -> list[Kernel]:
    with (
        suppress(WorkerFailure),
        bench.trial(bench.lift(Comparison(program, "none"), scoped=True), reuse=False) as trial,
    ):
        trial.add_options("opened", _OPENED)
        trial.ask(script.rename, {"slow": "opened"})
        return profile_in(trial, Optimized(trial.ask(compiler.optimized), program), calls=3)
    return []


def _as_part(part: Kernel, loop: Kernel, share: float) -> Kernel:
    name = f"{part.name}, in the loop {loop.name}"
    seconds = share * loop.seconds
    runs = part.runs * seconds / part.seconds  # the part was profiled with fewer trips
    return replace(part, name=name, seconds=seconds, share=share * loop.share, work=Work(), runs=runs)
