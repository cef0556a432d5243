"""A very large program is mostly repeats. A few of them are measured first, which takes seconds and not minutes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from xlamin.program.chains import count_of, families, with_first_repeats
from xlamin.program.graph import Program
from xlamin.program.rolling import rolled
from xlamin.program.size import SHORT_CHAIN, op_count
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.examination import Examination, Sighting
from xlamin.symptoms.gap import Gap

LARGE_OPS = 10_000  # from here on, tracing and compiling once take a good part of a minute
_SHORTENED_OPS = 1_000


def shortened(program: Program) -> Program | None:
    """None unless it is large, and fewer repeats make it much smaller."""
    if (ops := op_count(program)) < LARGE_OPS:
        return None
    whole = rolled(program)
    if not (found := families(whole)):
        return None
    keep = max(SHORT_CHAIN, count_of(found[0][0]) * _SHORTENED_OPS // ops)
    shorter = with_first_repeats(whole, keep)
    return shorter if 2 * op_count(shorter) < ops else None


def look_at_few_repeats(
    whole: Examination, criteria: Sequence[Criterion[Any]]
) -> Iterator[tuple[Sighting, Criterion[Any], Examination]]:
    """Only for losses of time, which can be claimed of a part. Each comes with the examination behind it."""
    criteria = [criterion for criterion in criteria if criterion.seen is Gap]
    if not criteria or whole.lab.setup.target or not (program := shortened(whole.program)):
        return
    part = Examination(whole.lab, program, whole.baseline, whole.calls, whole.error_share)
    part.run_suspect()
    if part.failure or not part.fits:
        return
    amount = criteria[0].amount
    whole.leads.append(
        f"With its loops cut to {op_count(program):,} ops, it compiles in {amount(part.compile_seconds)} "
        f"and a call takes {amount(part.run_seconds)}."
    )
    for criterion in criteria:
        if sightings := [each for each in criterion.look(part) if isinstance(each, Sighting)]:
            yield replace(sightings[-1], whole=Gap()), criterion, replace(part, program=whole.program)
