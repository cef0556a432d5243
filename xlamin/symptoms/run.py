"""Decides whether the suspect runs slower than the baseline."""

import statistics
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import msgspec

from xlamin import policy
from xlamin.baselines.base import Baseline, Clues
from xlamin.lift.script import Repro
from xlamin.measure import heap
from xlamin.measure.bench import Bench, Trial
from xlamin.measure.first_run import FirstRun
from xlamin.measure.hotspots import hotspots, origin
from xlamin.measure.marks import Mark
from xlamin.measure.statistics import OVERWHELMING
from xlamin.program.graph import CONTROL_FLOW, Program, Source, walk
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.verdict import Gap, Verdict
from xlamin.worker.runner import script

_BLOCK, _MAINTAINERS_BLOCK = (0.01, 1), (0.1, 3)  # each its least seconds and its least calls
_ROUNDS = 3
_HEAP_FLOOR = 1.7  # page faults differ between processes by more than other noise does, and so does their ratio
_FAR_FROM_PEAK = 0.02  # a product that is this slow must not hide in the average of quick ones
_PRODUCTS = ("dot(", "convolution(", "gemm", "cudnn")  # as they stand in a kernel's HLO


class _Round(NamedTuple):
    """Holds one block of calls of each side."""

    seconds: tuple[float, float]
    page_faults: tuple[float, float]


@dataclass(frozen=True)
class Run(GapCriterion):
    name = "run"
    needs_device = True
    is_paid_in_each_call = True
    ratios_key = "ratios"
    search_word = "slow"
    ample_gap = 5e-4

    def why_ordinary(self, bench: Bench, run: FirstRun) -> str | None:
        if run.seconds * self.repeats <= bench.least_run_gap:
            return f"a call takes under {self.amount(bench.least_run_gap)}, too little to compare"
        tiny = [each for each in run.kernels if each.runs == 1 and 0 < each.seconds < bench.launch_seconds]
        if sum(each.share for each in tiny) > 1 / self.floor:
            return f"its time goes on {len(tiny):,} kernels that are each quicker than a call that does nothing"
        products = [each for each in run.kernels if each.seconds and any(word in each.hlo for word in _PRODUCTS)]
        slow = (each for each in products if each.work.flops / each.seconds < _FAR_FROM_PEAK * bench.peak.flops)
        if sum(each.share for each in products) < 1 / self.floor or sum(each.share for each in slow) > policy.HOT_SHARE:
            return None
        rate = sum(each.work.flops for each in products) / sum(each.seconds for each in products) / bench.peak.flops
        return f"its time goes on matrix products, at {rate:.0%} of the peak" if rate > policy.EFFICIENT_SHARE else None

    def known(self, run: FirstRun) -> Gap:
        return Gap(((run.seconds, 0.0),))

    def line(self, run: FirstRun, program: Program, baseline: Baseline) -> Source | None:
        leads = [each.lead for each in hotspots(run.kernels, program)]
        if baseline.is_local:  # it names the ops at fault, even where others take longer
            return next((op.source for op in leads if op.id in baseline.at), baseline.line(program))
        return leads[0].source if leads else baseline.line(program)

    def blame(self, run: FirstRun, program: Program, seen: Gap) -> tuple[Sequence[Mark], tuple[int, ...]]:
        """Returns the marks of the hottest op and the ids of it and its copies, if it is surely at fault.

        For that, it must outweigh the rest of its kernel, and its hotspot must take longer than the whole baseline.
        """
        found, ratio = hotspots(run.kernels, program), seen.ratio or 0
        if not found or program.twins or found[0].share * ratio <= 1:
            return (), ()
        kernel, ops = found[0].kernels[0], walk(program.ops, CONTROL_FLOW)
        if kernel.lead_share < policy.HELPS:
            return (), ()
        # Computing an op twice cannot be why a call takes ten times as long.
        marks = [each for each in kernel.marks if each.how != "recomputed" or each.times >= policy.HELPS * ratio]
        return marks, tuple(op.id for op in ops if origin(op) == origin(found[0].lead))

    def is_noticeable(self, bench: Bench, run: FirstRun) -> bool:
        return run.seconds > bench.least_run_gap

    def clues(self, bench: Bench, run: FirstRun, program: Program) -> Clues:
        return replace(super().clues(bench, run, program), kernels=run.kernels)

    def could_lose_to(self, baseline: Baseline, bench: Bench, run: FirstRun, program: Program) -> bool:
        return self.floor * baseline.least_run_seconds(bench, program) < run.seconds

    def seconds_to_explore(self, run: FirstRun, calls: int) -> float:
        least, most = policy.EXPLORING_SECONDS
        return min(most, max(least, run.seconds * max(calls, policy.TYPICAL_CALLS)))

    def worth(self, run: FirstRun, calls: int) -> float:
        return max(policy.LEAST_WORTH_SECONDS, run.seconds * max(calls, policy.TYPICAL_CALLS))

    def on(self, bench: Bench) -> Self:
        return replace(self, least_gap=max(self.least_gap, bench.least_run_gap / self.repeats))

    def keeping(self, original: Gap) -> Self:
        kept = super().keeping(original)
        return replace(kept, floor=_HEAP_FLOOR) if original.maps_afresh else kept

    def trial(self, bench: Bench, repro: Repro, effort: Effort = Effort.QUICK) -> AbstractContextManager[Trial]:
        return bench.trial(repro, fresh=bench.setup.has_used_heap or effort is not Effort.QUICK)

    def check(self, bench: Bench, repro: Repro, effort: Effort, best: Gap | None = None) -> Verdict[Gap]:
        return GapCriterion.check(self.on(bench), bench, repro, effort, best)

    def observe(self, bench: Bench, repro: Repro, effort: Effort) -> Gap:
        if effort is Effort.FINAL:
            return self._in_several_processes(bench, repro)
        with self.trial(bench, repro, effort) as trial:
            return self.with_values(trial, "fast", self._timed(trial, "fast", effort))

    def compare(self, trial: Trial, side: str, seen: Gap) -> Gap:
        if trial.build(["slow", side], limit := self.longest_call(seen)):
            return Gap(((seen.slow, limit),))
        return self.with_values(trial, side, self._timed(trial, side, Effort.QUICK))

    def longest_call(self, seen: Gap) -> float:
        return 1 + 3 * seen.slow

    def _timed(self, trial: Trial, side: str, effort: Effort) -> Gap:
        trial.build(["slow", side])
        rounds: list[_Round] = []

        def sample() -> tuple[float, float]:
            rounds.append(_round(trial, side, *_BLOCK))
            return rounds[-1].seconds

        seen = self.sampled(sample, effort)
        return msgspec.structs.replace(seen, page_faults=_medians([each.page_faults for each in rounds]))

    def _in_several_processes(self, bench: Bench, repro: Repro) -> Gap:
        first: list[Gap] = []

        def sample() -> tuple[float, float]:
            with bench.trial(repro, fresh=True) as trial:
                trial.build(["slow", "fast"])
                rounds = [_round(trial, "fast", *_MAINTAINERS_BLOCK)]
                if rounds[0].seconds[0] < OVERWHELMING * policy.WORTH_REPORTING * rounds[0].seconds[1]:
                    rounds += (_round(trial, "fast", *_MAINTAINERS_BLOCK) for _ in range(_ROUNDS - 1))
                if not first:
                    seen = Gap(page_faults=_medians([each.page_faults for each in rounds]))
                    first.append(seen.with_agreement(trial.agreement(on_other_inputs=True)))
            return _medians([each.seconds for each in rounds])

        samples = self.sampled(sample, Effort.FINAL).samples
        return msgspec.structs.replace(first[0], samples=samples, effort=Effort.FINAL)

    def patience(self, seen: Gap) -> float:
        return min(super().patience(seen), 30 + 20 * seen.slow)

    def headline(self, seen: Gap, baseline: Baseline) -> str:
        return f"runs {seen.ratio:.1f}x slower under jit than {baseline.phrase}"

    def remark(self, seen: Gap) -> str:
        return heap.remark(seen.page_faults, seen.gap)


def _round(trial: Trial, side: str, seconds: float, calls: int) -> _Round:
    (slow, slow_faults), (fast, fast_faults) = (
        trial.ask(script.block, each, seconds, calls) for each in ("slow", side)
    )
    return _Round((slow, fast), (slow_faults, fast_faults))


def _medians(pairs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return statistics.median(first for first, _ in pairs), statistics.median(second for _, second in pairs)
