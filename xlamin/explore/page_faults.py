"""Splits a gap in run time into what page faults cost and the rest. A search would drift to either of the two."""

from contextlib import suppress

from msgspec.structs import replace

from xlamin import policy
from xlamin.baselines.allocator import Allocator
from xlamin.explore.cures import Cures
from xlamin.explore.fault import Fault, Part
from xlamin.measure import heap
from xlamin.measure.bench import Bench
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap, Holds
from xlamin.worker.client import WorkerFailure

PAGE_FAULTS, WARM_HEAP = "page-faults", "warm-heap"
_WORDS = {PAGE_FAULTS: "page faults on its temporaries", WARM_HEAP: "the loss that remains with a warm heap"}


def causes(bench: Bench, fault: Fault[Gap]) -> list[Fault[Gap]]:
    """Returns the fault once for each cause of its gap, the largest first."""
    if not fault.criterion.is_paid_in_each_call or fault.setup.backend != "cpu" or fault.other_way.release:
        return [fault]
    warm_fault = replace(fault, needs_warm_heap=True)
    if not heap.could_explain((fault.seen.page_faults[0], 0), fault.seen.gap) or not (warm := _warm(bench, fault)):
        return [warm_fault]
    remains = isinstance(Run().on(bench).judge(warm, None), Holds)
    share = _share(bench, fault) if remains else 1.0
    if share > 1 / 2 and fault.is_cut and fault.best:  # a cut's temporaries are not the function's
        return causes(bench, fault.uncut())
    if not remains:
        return [_of_page_faults(bench, fault)]
    if share < policy.HOTSPOT_SHARE:
        return [warm_fault]
    both = [
        replace(warm_fault, seen=warm, part=_part(WARM_HEAP, 1 - share, PAGE_FAULTS)),
        replace(_of_page_faults(bench, fault), part=_part(PAGE_FAULTS, share, WARM_HEAP)),
    ]
    return both if share <= 1 / 2 else both[::-1]


def _part(name: str, share: float, other: str) -> Part:
    return Part(name, _WORDS[name], round(share, 2), other, _WORDS[other])


def _share(bench: Bench, fault: Fault[Gap]) -> float:
    """Times the suspect in turn with a plain heap and a warm one. Figures from two moments could differ by as much."""
    explorer = Cures(bench, fault).start
    result = explorer.result(Allocator())
    if result.share_of(fault.seen) > policy.HELPS:  # so noise could decide which cause is the larger
        result = explorer.steadied(result)
    return min(1.0, max(0.0, result.share_of(fault.seen)))


def _warm(bench: Bench, fault: Fault[Gap]) -> Gap | None:
    comparison = fault.other_way.apply(fault.start)
    with suppress(WorkerFailure), bench.heap_kept_warm() as is_warm:
        if comparison and is_warm:
            return Run().observe(bench, bench.lift(comparison), Effort.QUICK)
    return None


def _of_page_faults(bench: Bench, fault: Fault[Gap]) -> Fault[Gap]:
    """Sets the fault up for a steady heap, unless a narrow baseline is there to follow."""
    comparison = fault.other_way.apply(fault.start)
    if fault.other_way.is_narrow or not comparison or heap.shortfall(bench, comparison.program) > 1:
        return fault
    marked = replace(fault.seen, maps_afresh=True)
    steady = replace(fault, setup=replace(fault.setup, has_used_heap=True), seen=marked, mark=None, at_fault=())
    return steady if fault.is_cut else replace(steady, whole=marked, best=None)
