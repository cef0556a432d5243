"""Shortens a long call, so that its trials are quick: its loops, as for all of training in one scan, or its arrays."""

import math
from dataclasses import replace

from xlamin import policy
from xlamin.explore.examination import Examination
from xlamin.measure.first_run import FirstRun, first_run
from xlamin.program.graph import SCAN, WHILE, Program, variables
from xlamin.program.shortening import Shortening, with_fewer_trips
from xlamin.program.size import host_dispatches

_AIM_SECONDS, _LEAST_AIM_SECONDS, _MOST_OPS = 0.1, 0.02, 500_000
_LOOPS_OVER_REST = 4  # or a slow op outside the loops would look as if it mattered to the whole call
_NEAR_ENOUGH = 4
_ATTEMPTS = 3
_LARGE_BYTES = 32e6
_UNFINISHED_SHARE = 0.1  # what a call that was cut off is taken to have done


def shortened(whole: Examination, *, with_passes: bool) -> Examination | None:
    """Returns the examination of the program with fewer trips or smaller arrays, if its call is long."""
    variant, function = whole.variant, whole.function
    seconds = variant.call_seconds - function.callback_seconds / max(1, function.calls)
    # Each op of each trip is an event of the profile, and a million of those take seconds to read.
    aim = min(_AIM_SECONDS, seconds * _MOST_OPS / max(1, host_dispatches(whole.program.ops)))
    is_long = seconds >= policy.LONG_CALL_SECONDS or (
        aim < _AIM_SECONDS and seconds > max(2 * _AIM_SECONDS, _NEAR_ENOUGH * aim)
    )
    if not is_long or whole.bench.setup.target or whole.program.twins:
        return None
    if seconds >= policy.LONG_CALL_SECONDS and (sliced := _on_a_slice(whole, _AIM_SECONDS / seconds, with_passes)):
        return sliced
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
        found = replace(whole, program=program, run=run, shortening=Shortening(share))
        in_loops = run.seconds * _share_in_loops(program, run)
        growth = max(aim, _LOOPS_OVER_REST * (run.seconds - in_loops)) / in_loops
        if growth * _NEAR_ENOUGH > 1 and growth < (_NEAR_ENOUGH if in_loops > run.seconds / 2 else 1):
            break
        share *= growth
    return found


def _on_a_slice(whole: Examination, share: float, with_passes: bool) -> Examination | None:
    """Cuts the longest dimension of its largest array, if that is large and the program can take it."""
    largest = max((var.type for var in variables(whole.program)), key=lambda each: each.bytes)
    if largest.bytes < _LARGE_BYTES:
        return None
    for length in sorted(set(largest.shape), reverse=True):
        # A round length keeps the kernels' vector loops whole, and a reshape into blocks possible.
        shorter = 2 ** max(1, round(math.log2(max(1.0, share * length))))
        shortening = Shortening(shorter / length, (length, shorter))
        if 2 * shorter <= length and (program := shortening.of(whole.program)):
            run = first_run(whole.bench, program, with_passes=with_passes)
            if not run.failure and run.fits and run.seconds < whole.variant.call_seconds / 2:
                return replace(whole, program=program, run=run, shortening=shortening)
    return None


def _share_in_loops(program: Program, run: FirstRun) -> float:
    loops = {op.id for op in program.ops if op.name in (SCAN, WHILE)}
    return sum(kernel.share for kernel in run.kernels if loops.intersection(kernel.ops)) or 1.0
