"""Finds what tells the user's fault from others: its narrowest cure, the op that takes its time, and its collective."""

from collections.abc import Iterator

from msgspec.structs import replace

from xlamin import baselines, policy
from xlamin.baselines import Allocator, Option
from xlamin.baselines.base import Clues
from xlamin.explore.evidence import Result
from xlamin.explore.explorer import Explorer, in_turn
from xlamin.measure import heap
from xlamin.measure.bench import Bench
from xlamin.measure.collectives import collectives
from xlamin.measure.profile import hottest_op
from xlamin.program.graph import CONTROL_FLOW, walk
from xlamin.program.loops import has_stuck_loop
from xlamin.program.prune import prune
from xlamin.program.size import SHORT_CHAIN, is_too_large
from xlamin.search.check import Marks
from xlamin.symptoms import Run
from xlamin.triage.findings import Fault

_BUDGET_SHARE = 0.15
_WORTH_A_PLACE = 0.1  # of the symptom, what a later cure must add, or noise alone would choose it


def with_heap_examined(bench: Bench, fault: Fault) -> Fault:
    """Returns the fault, set up for a steady heap if enough of its gap goes when the allocator keeps freed memory.

    A program that is too large to read often has several causes. Page faults then need only be one of them, because
    they are the one that the search can follow without a clock.
    """
    seen, comparison = fault.seen, fault.other_way.apply(fault.start)
    if not (_has_page_faults(fault) and comparison) or bench.setup.backend != "cpu":
        return fault
    if fault.other_way.is_narrow or heap.shortfall(bench, comparison.program) > 1:  # a narrow one is the better mark
        return fault
    least = _WORTH_A_PLACE if is_too_large(fault.start) else policy.HELPS
    criterion = Run(floor=1 / (1 - least * seen.gap / seen.slow))
    result = Explorer(bench, criterion, bench.lift(comparison), seen).result(Allocator())
    if result.share_of(seen) < least:
        return fault
    steady, marked = replace(fault.setup, has_used_heap=True), replace(seen, maps_afresh=True)
    if fault.whole != seen:
        return replace(fault, setup=steady, seen=marked)
    return replace(fault, setup=steady, seen=marked, whole=marked, evidence=[*fault.evidence, result])


def find_marks(bench: Bench, fault: Fault, explorer: Explorer) -> Marks:
    """`explorer` is that of the original function, and keeps what is measured here."""
    cure, share = None, 0.0
    with bench.budget.at_most(_BUDGET_SHARE * bench.budget.total):
        for result in _cures(bench, fault, explorer):
            if (removed := result.share_of(explorer.seen)) > max(share + _WORTH_A_PLACE, policy.HELPS):
                cure, share = result.choice, round(min(1.0, removed), 3)
            if share >= policy.CURES:
                break
    if fault.other_way.is_narrow:
        cure, share = fault.other_way.choice, 1.0
    elif fault.setup.has_used_heap:
        cure, share = Allocator().choice, round(min(1.0, explorer.share(Allocator()) or 0.0), 3)
    hot_ops: tuple[int, ...] = ()
    if (hottest := hottest_op(fault.kernels, fault.start)) and not fault.start.twins:
        hot, hot_share = hottest
        # An op that alone takes longer than the whole baseline is surely at fault. Any other is the best guess left.
        if cure is None or hot_share * (fault.seen.ratio or 0) > 1 and not fault.setup.has_used_heap:
            ops = walk(fault.start.ops, CONTROL_FLOW)
            hot_ops = tuple(op.id for op in ops if (op.kind, str(op.source)) == (hot.kind, str(hot.source)))
        if cure and len(set(hot_ops).intersection(fault.kernels[0].ops)) > SHORT_CHAIN:
            hot_ops = ()  # the kernel spans the repeats of a loop, and no one op of them is at fault
    collective = next(iter(collectives(bench, fault.start)), None) if isinstance(fault.criterion, Run) else None
    return Marks(cure, share, hot_ops, collective, _has_page_faults(fault), has_stuck_loop(prune(fault.start)))


def _has_page_faults(fault: Fault) -> bool:
    """The baseline's are left out, as they differ from one process to the next."""
    return isinstance(fault.criterion, Run) and heap.could_explain((fault.seen.page_faults[0], 0), fault.seen.gap)


def _cures(bench: Bench, fault: Fault, explorer: Explorer) -> Iterator[Result]:
    if fault.other_way.is_narrow or fault.setup.has_used_heap:
        return
    kinds, clues = baselines.curing(fault.symptom), Clues(fault.kernels, bench.setup.backend)
    if fault.criterion.is_grave:  # an option ties the search to no op, and here no place is more likely than another
        kinds.sort(key=lambda kind: not isinstance(kind, Option))
    yield from (each for each in explorer.evidence if each.baseline.is_narrow)
    yield from explorer.explore(in_turn(kind.candidates(fault.start, clues) for kind in kinds))
    yield from explorer.combine(explorer.evidence)
