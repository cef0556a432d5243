"""Says what it means that a program's first run failed, and finds a way in which the program does run."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from xlamin.baselines.base import Baseline
from xlamin.explore import origin
from xlamin.explore.examination import Examination
from xlamin.program.edit import suspect_of
from xlamin.program.sharding.replication import may_deadlock
from xlamin.symptoms.crash import Crash
from xlamin.symptoms.death import Death, death
from xlamin.triage import endless
from xlamin.triage.findings import Finding, finding_of
from xlamin.worker.client import WorkerFailure


def look(examination: Examination, criterion: Crash) -> Iterator[Finding]:
    failure = examination.run.failure
    if not failure:
        examination.notes.ruled_out.append("crash: none")
    elif (seen := death(failure)) is None:
        return
    elif not (seen.is_in_compiler or seen.raises) and may_deadlock(examination.program):
        examination.notes.missed.append(
            f"it ends in {seen.ending}, and its devices may take different paths to a collective. "
            "Make the conditions of the loops and branches around each collective the same on all devices"
        )
    elif seen.hangs and failure.compiled:
        yield from _running_on(examination, criterion, seen)
    else:
        yield finding_of(examination, examination.fault(criterion, Baseline(), seen))  # in case time runs out
        yield _located(examination, criterion, seen)


def _located(examination: Examination, criterion: Crash, seen: Death) -> Finding:
    part, source, at_fault = examination.program, None, tuple[int, ...]()
    with examination.bench.budget.at_most(0 if seen.hangs else origin.locating_seconds(examination)):
        for smaller in origin.ever_smaller_crashes(examination, seen):
            part = smaller
        first = origin.first_crashing(examination, suspect_of(part), seen)
        source, at_fault = first.source, (first.id,)
    baseline = origin.working_baseline(examination.of(part), seen) or Baseline()
    fault = replace(examination.fault(criterion, baseline, seen), start=part, source=source, at_fault=at_fault)
    return finding_of(examination, fault)


def _running_on(examination: Examination, criterion: Crash, seen: Death) -> Iterator[Finding]:
    """Yields the finding for a call that does not return, or else notes that it was not examined.

    Such a call is XLA's matter only if the same work is soon done another way.
    """
    with suppress(WorkerFailure):
        if finding := endless.without_jit(examination, examination.bench.patience):
            yield finding
            return
        if baseline := origin.working_baseline(examination, seen):
            fault = examination.fault(criterion, baseline, seen)
            yield endless.by_rounding(examination) or finding_of(examination, fault)
            return
    examination.notes.missed.append(
        f"a call takes over {examination.bench.patience:.0f} s, and is not known to be quicker without jit. "
        "Call it with less work"
    )
