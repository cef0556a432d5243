"""Searches the equal spellings of a program's hot ops by measurement: each rule, and then two deep from the best."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from xlamin import policy
from xlamin.baselines import Respelled
from xlamin.baselines.base import Baseline, Clues
from xlamin.baselines.hot import enclosing
from xlamin.explore.evidence import Evidence, Result
from xlamin.explore.explorer import Explorer
from xlamin.program.comparison import Comparison
from xlamin.program.edit import keep_ops
from xlamin.triage.examination import Examination

_MOST_SECONDS = 12.0
_LEAST_SECONDS_DEEPER = 2.0  # enough for all the forms of a small function
_BEAM = 2  # forms that are taken a step deeper
_MOST_LEFT = 1.5  # times the suspect's cost: a second action seldom makes up for a first that loses more


def search(examination: Examination, explorer: Explorer) -> Iterator[Result]:
    """Yields results on the whole function, the best first. Where that is dear, only a winner is tried on it."""
    peak, program = examination.bench.peak, examination.program
    kernels = [each for each in examination.run.kernels if not each.is_near(peak)]
    first = list(Respelled().candidates(program, Clues(kernels))) if kernels else []
    if all(map(explorer.evidence.of, first)) and not any(_deeper(each, examination) for each in first):
        return
    if examination.trial_seconds <= policy.DEAR_TRIAL_SECONDS:
        yield from _best_first(examination, explorer, first)
        return
    ops = {id for kernel in kernels if any(set(each.at) & set(kernel.ops) for each in first) for id in kernel.ops}
    region = keep_ops(program, enclosing(program, ops), examination.probe.seeded)
    on_region = replace(explorer, repro=examination.bench.lift(Comparison(region, "none")), evidence=Evidence())
    winners = [each for each in _best_first(examination, on_region, first) if each.left < 1 / policy.WORTH_REPORTING]
    yield from explorer.explore(each.baseline for each in winners[:1])


def _best_first(examination: Examination, explorer: Explorer, first: list[Baseline]) -> list[Result]:
    results, deadline = list[Result](), time.monotonic() + _MOST_SECONDS

    def goes_on(_: object) -> bool:
        return time.monotonic() < deadline and all(each.left > 1 - policy.CURES for each in results)

    def measure(found: Iterable[Result]) -> None:
        for result in found:
            results.append(result)
            if not goes_on(result):
                return

    measure(explorer.explore(first))
    deadline = min(deadline, time.monotonic() + max(_LEAST_SECONDS_DEEPER, examination.seconds_at_stake))
    results.sort(key=lambda each: each.left)
    promising = (each for each in results if each.seen and (each.seen.ratio or 0) > 1 / _MOST_LEFT)
    steps = [deeper for each in promising if (deeper := _deeper(each.baseline, examination))][:_BEAM]
    measure(explorer.explore(takewhile(goes_on, (form for forms in steps for form in forms))))
    if goes_on(None):
        measure(explorer.combine(list(results)))
    return sorted(results, key=lambda each: each.left)


def _deeper(baseline: Baseline, examination: Examination) -> list[Respelled]:
    return list(baseline.deeper(examination.program)) if isinstance(baseline, Respelled) else []
