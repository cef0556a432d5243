"""Words a loop that does not end without jit either, which is the user's to fix."""

from xlamin.explore import endless
from xlamin.explore.examination import Examination
from xlamin.triage.findings import Finding, users_finding
from xlamin.triage.unstable import on_which_inputs

_FIX = "Make sure that its condition can turn false, and bound the number of trips with a counter in the loop's state."


def endless_loop(examination: Examination) -> Finding | None:
    """Returns a finding if a call that was not seen to return has a loop that does not end without jit either.

    That spares waiting for as long as a hang takes to tell.
    """
    return without_jit(examination, endless.JIT_SECONDS) if endless.runs_on_under_jit(examination) else None


def without_jit(examination: Examination, jit_seconds: float) -> Finding | None:
    if not (found := endless.unending_without_jit(examination)):
        return None
    inputs, source = on_which_inputs(examination.program), found.loop.source
    if found.period:
        cause = "its state stops changing" if found.period == 1 else f"its state repeats every {found.period:,} trips"
        summary = f"has a loop that never ends, with jit or without{inputs}: {cause}"
        return users_finding(examination, "endless", summary, cause, _FIX, source)
    cause = "its condition comes no nearer to turning false"
    summary = f"has a loop that had not ended after {jit_seconds:.0f} s, nor after {found.trips:,} trips without jit"
    fix = f"{_FIX} If it is meant to run so long, let the call finish."
    return users_finding(examination, "endless", f"{summary}{inputs}: {cause}", cause, fix, source)


def by_rounding(examination: Examination) -> Finding | None:
    if not (loop := endless.ended_by_rounding(examination)):
        return None
    cause = "rounding decides whether its loop ends"
    summary = f"does not end under jit, because {cause}: without jit it ends, but not if its ops round another way"
    fix = "Give the condition a tolerance well above the dtype's precision, and bound the number of trips."
    return users_finding(examination, "unstable", summary, cause, fix, loop.source)
