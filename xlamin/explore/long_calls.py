"""Shortens the loops of a long call, such as all of training in one scan, so that its trials are quick."""

from dataclasses import replace

from xlamin import policy
from xlamin.explore.examination import Examination
from xlamin.measure.first_run import FirstRun, first_run
from xlamin.program.graph import SCAN, WHILE, Program
from xlamin.program.shortening import with_fewer_trips
from xlamin.program.size import host_dispatches

_AIM_SECONDS, _LEAST_AIM_SECONDS, _MOST_OPS = 0.1, 0.02, 500_000
_LOOPS_OVER_REST = 4  # or a slow op outside the loops would look as if it mattered to the whole call
_NEAR_ENOUGH = 4
_ATTEMPTS = 3
_UNFINISHED_SHARE = 0.1  # what a call that was cut off is taken to have done


def shortened(whole: Examination, *, with_passes: bool) -> Examination | None:
    """Returns the examination of the program with fewer trips, if its call is long and its loops are why."""
    variant, function = whole.variant, whole.function
    seconds = variant.call_seconds - function.callback_seconds / max(1, function.calls)
    # Each op of each trip is an event of the profile, and a million of those take seconds to read.
    aim = min(_AIM_SECONDS, seconds * _MOST_OPS / max(1, host_dispatches(whole.program.ops)))
    is_long = seconds >= policy.LONG_CALL_SECONDS or (
        aim < _AIM_SECONDS and seconds > max(2 * _AIM_SECONDS, _NEAR_ENOUGH * aim)
    )
    if not is_long or whole.bench.setup.target or whole.program.twins:
        return None
    aim = max(aim, _LEAST_AIM_SECONDS)
    share = aim / seconds * (1 if variant.calls else _UNFINISHED_SHARE)
    found = None
    for _ in range(_ATTEMPTS):
        # A while loop that was not seen to end may be a hang, which only the whole call shows.
        program = with_fewer_trips(whole.program, share, with_while_loops=bool(variant.calls) and not whole.baseline)
        if program == whole.program:
            return None
        if found and program == found.program:
            break
        run = first_run(whole.bench, program, with_passes=with_passes and not found)
        if run.failure or not run.fits:
            return None
        run.compilation = found.run.compilation if found else run.compilation
        found = replace(whole, program=program, run=run, share_of_trips=share)
        in_loops = run.seconds * _share_in_loops(program, run)
        growth = max(aim, _LOOPS_OVER_REST * (run.seconds - in_loops)) / in_loops
        if growth * _NEAR_ENOUGH > 1 and growth < (_NEAR_ENOUGH if in_loops > run.seconds / 2 else 1):
            break
        share *= growth
    return found


def _share_in_loops(program: Program, run: FirstRun) -> float:
    loops = {op.id for op in program.ops if op.name in (SCAN, WHILE)}
    return sum(kernel.share for kernel in run.kernels if loops.intersection(kernel.ops)) or 1.0
