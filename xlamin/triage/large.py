"""Measures a very large program with only a few of its repeats first, which takes seconds and not minutes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from xlamin.explore import driver
from xlamin.explore.examination import Examination
from xlamin.explore.notes import Notes
from xlamin.measure.first_run import first_run
from xlamin.program.chains import count_of, families, with_first_repeats
from xlamin.program.edit import suspect_of
from xlamin.program.graph import CONTROL_FLOW, Op, Program, walk
from xlamin.program.repeats import find_repeats
from xlamin.program.rolling import rolled
from xlamin.program.size import SHORT_CHAIN, op_count
from xlamin.symptoms import COSTS
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import Gap
from xlamin.triage.findings import Finding, finding_of

LARGE_OPS = 10_000  # from here on, tracing and compiling once take a good part of a minute
_SHORTENED_OPS = 1_000
_LEAST_SHARE_IN_REPEATS = 1 / 4  # well under the half that must go, as ops are counted roughly


def shortened(program: Program) -> Program | None:
    """Returns the program with fewer repeats, or None unless it is large and that more than halves it."""
    # Rolling walks the whole program for each loop, and a large one has many short repeats by chance.
    if (ops := op_count(program)) < LARGE_OPS or _share_in_repeats(program) < _LEAST_SHARE_IN_REPEATS:
        return None
    whole = rolled(program)
    if not (found := families(whole)):
        return None
    keep = max(SHORT_CHAIN, count_of(found[0][0]) * _SHORTENED_OPS // ops)
    shorter = with_first_repeats(whole, keep)
    return shorter if 2 * op_count(shorter) < ops else None


def _share_in_repeats(program: Program) -> float:
    everything = list(walk(program.ops, CONTROL_FLOW))
    blocks = [program.body, *(region for op in everything if op.name in CONTROL_FLOW for region in op.regions)]
    repeated: set[Op] = set()
    for block in blocks:
        for each in find_repeats(block.ops):
            repeated.update(walk(block.ops[each.start : each.start + each.count * each.period], CONTROL_FLOW))
    return len(repeated) / len(everything)


def look_at_few_repeats(whole: Examination, criteria: Sequence[Criterion[Any]]) -> Iterator[Finding]:
    """Looks only for losses of time, which can be claimed of a part."""
    timed = [COSTS[each.name]() for each in criteria if each.needs_clock]
    if not timed or whole.bench.setup.target or not (program := shortened(whole.program)):
        return
    run = first_run(whole.bench, suspect_of(program))
    if run.failure or not run.fits:
        return
    amount = timed[0].amount
    whole.notes.leads.append(
        f"With its loops cut to {op_count(program):,} ops, it compiles in {amount(run.compilation.seconds)} "
        f"and a call takes {amount(run.seconds)}."
    )
    part = replace(whole, program=program, run=run, notes=Notes())
    for criterion in timed:
        for fault in driver.faults(part, criterion):
            if fault.best_way.is_xlas_matter:
                fault.original, fault.whole, fault.best, fault.evidence = whole.program, Gap(), None, []
                fault.cost = 0.0
                yield finding_of(part, fault)
