"""Enlarges a cut whose call is so short that its gap would leave the search no room."""

from typing import Any

from msgspec.structs import replace

from xlamin.explore.fault import Fault
from xlamin.measure.bench import Bench
from xlamin.program.values import seeded
from xlamin.search.passes.enlarge import enlarged
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Holds

_ROOM = 6  # times the least gap: a repro may do without most of the ops that make the cut's


def with_room(bench: Bench, fault: Fault[Any]) -> Fault[Any]:
    """Returns the fault with a start on which it can be timed. At worst that is the whole function."""
    criterion, gap = fault.criterion, _ROOM * bench.least_run_gap
    if not (fault.is_cut and criterion.is_paid_in_each_call) or fault.seen.gap >= gap:
        return fault
    without_data = replace(fault.start, inputs=tuple(seeded(each) if each.key else each for each in fault.start.inputs))
    larger = enlarged(without_data, gap / fault.seen.gap)
    comparison = larger and fault.other_way.apply(larger)
    verdict = comparison and criterion.check(bench, bench.lift(comparison), Effort.QUICK)
    if larger and isinstance(verdict, Holds):
        return replace(fault, start=larger, seen=verdict.seen)
    return fault if fault.seen.gap >= bench.least_run_gap else fault.uncut()
