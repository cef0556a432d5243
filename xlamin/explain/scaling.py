"""Measures how the cost of a reduced chain grows with its count."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from msgspec import Struct

from xlamin.baselines.base import Baseline
from xlamin.measure.bench import Bench
from xlamin.program.chains import count_of, families
from xlamin.program.graph import Program
from xlamin.search.passes.counts import with_count
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Gap, Seen
from xlamin.worker.client import WorkerFailure

_SHARES = (0.25, 0.5, 0.75, 0.875)  # of the count; none is above it, where one more repeat may cost several times more
_LEAST_POINTS = 4
_STEEPEST_POWER = 4  # growth beyond this is better told as a factor for each repeat
_DIP = 0.75  # a fall to this share of the cost before is no noise


class Point(Struct, frozen=True):
    """Holds the costs of both sides at one count."""

    n: int
    slow: float
    fast: float


def counts_below(count: int) -> list[int]:
    counts = {max(1, round(count * share)) for share in _SHARES} - {count}
    return sorted(counts) if len(counts) + 1 >= _LEAST_POINTS else list(range(1, count))


def measure_scaling(
    bench: Bench, criterion: Criterion[Any], baseline: Baseline, program: Program, seen: Seen
) -> list[Point]:
    """Returns the costs at several counts of the costliest chain, or none without a chain or a cost.

    `seen` is of the program as it is, and gives the last point.
    """
    found = families(program)
    if not (found and isinstance(seen, Gap)):
        return []
    once = replace(criterion, floor=math.inf, least_gap=0.0)  # type: ignore[call-arg]  # so one sample decides
    count, points = count_of(found[0][0]), []
    with bench.budget.at_most(bench.budget.left), bench.waiting(criterion.patience(seen)):
        for n in counts_below(count):
            shorter = with_count(program, found[0], n)
            if comparison := shorter and baseline.apply(shorter):
                with suppress(WorkerFailure):
                    gap = once.observe(bench, bench.lift(comparison), Effort.QUICK)
                    points.append(Point(n, gap.slow, gap.fast))
    return [*points, Point(count, seen.slow, seen.fast)] if points else []


def growth(points: Sequence[Point]) -> str:
    """Says in words how the costs grow over the upper half of the counts, where fixed costs matter least."""
    last = points[-1]
    if not 0 < points[0].n < last.n:  # a report that was edited by hand
        return ""
    first = min(points[:-1], key=lambda point: abs(2 * point.n - last.n))
    slow, fast = max(last.slow, 1e-9) / max(first.slow, 1e-9), max(last.fast, 1e-9) / max(first.fast, 1e-9)
    power = math.log(slow) / math.log(last.n / first.n)
    if any(after.slow < _DIP * before.slow for before, after in pairwise(points) if before.n >= first.n):
        law = "though not steadily"
    elif power > _STEEPEST_POWER:
        law = f"or {slow ** (1 / (last.n - first.n)):.2f}x with each repeat"
    else:
        law = f"about as N to the power {power:.1f}"
    return (
        f"From N = {first.n} to {last.n}, the cost under jit grows {slow:.1f}x, {law}. "
        f"The baseline's grows {fast:.1f}x."
    )
