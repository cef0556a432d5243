"""Finds what tells the user's fault from others: its narrowest cure, its op, and what XLA does to that op."""

from itertools import chain

from xlamin import baselines, policy
from xlamin.explore.cures import Cures
from xlamin.explore.evidence import Result
from xlamin.measure.collectives import collectives
from xlamin.program.loops import has_stuck_loop
from xlamin.program.prune import prune
from xlamin.search.check import Marks

_BUDGET_SHARE = 0.15
_MOST = 1 / 2  # of the symptom: a cure that removes less would lead the search to a lesser cause
_WORTH_A_PLACE = 0.1  # of the symptom, what a later cure must add, or noise alone would choose it


def find_marks(cures: Cures) -> Marks:
    bench, fault = cures.bench, cures.fault
    cure, share = None, 0.0
    if fault.other_way.is_narrow and not fault.is_cut:
        cure, share = fault.other_way.choice, 1.0
    elif fault.setup.has_used_heap:
        allocator = baselines.find("allocator")
        cure, share = allocator.choice, fault.part.share if fault.part else cures.start.share(allocator) or 0.0
    elif found := _narrowest_cure(cures):
        cure, share = found.choice, cures.share(found)
    # A crash or a wrong result begins at its op, but may well do without it.
    hot_ops = () if fault.criterion.is_grave else fault.at_fault
    collective = next(iter(collectives(bench, fault.start)), None) if fault.criterion.is_paid_in_each_call else None
    is_stuck = has_stuck_loop(prune(fault.start))
    return Marks(cure, round(min(1.0, share), 3), hot_ops, collective, is_stuck, fault.mark if hot_ops else None)


def _narrowest_cure(cures: Cures) -> Result | None:
    """Returns the result of the best narrow baseline that removes most of the symptom, or None.

    A fault that has a mark needs no cure, so for it only the known results count, and none is searched for.
    """
    fault, budget, kinds = cures.fault, cures.bench.budget, cures.kinds
    if fault.criterion.is_grave:  # an option ties the search to no op
        kinds.sort(key=lambda kind: not kind.changes_only_the_jit)
    known = sorted(
        fault.evidence, key=lambda each: (cures.share(each) < policy.CURES, each.baseline.plainness, each.left)
    )
    best, blanket, bar = None, None, 0.0
    with budget.at_most(_BUDGET_SHARE * budget.total):
        for result in chain(known, () if fault.mark else cures.search(kinds, policy.EXPLORING_SECONDS[0])):
            share = cures.share(result)
            if share <= _MOST or not (result.baseline.is_narrow and result.baseline.apply(fault.start)):
                continue
            if not result.baseline.is_telling:
                blanket = blanket or (result if share >= policy.CURES else None)
                if blanket and fault.criterion.is_grave and fault.at_fault:
                    break
            elif share > bar:
                best, bar = result, share + _WORTH_A_PLACE
                if share >= policy.CURES:
                    break
    return best or blanket
