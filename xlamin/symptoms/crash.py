"""Decides whether the suspect dies of a signal, raises an internal error of XLA's, or hangs."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Self

import msgspec

from xlamin import limits
from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench, Trial
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.death import Death, death
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Gap, Holds, Rejected, Verdict
from xlamin.worker.client import WorkerFailure

_PROCESSES = 4
_SEARCH_HANG_SECONDS = 15.0  # a guess, which confirmation puts to the full limit
_BASELINE_SHARE = 0.25  # of the time after which the suspect hangs. Beside a slower baseline, it may only be slow too


def _first_call(trial: Trial, side: str) -> Death:
    try:
        trial.first_call(side)
    except WorkerFailure as failure:
        if found := death(failure):
            return found
        raise
    return Death()


@dataclass(frozen=True)
class Crash(Criterion[Death]):
    original: Death | None = None

    name = "crash"
    seen = Death
    needs_first_compilation = True
    is_grave = True
    needs_results = False
    search_word = "crash"

    def keeping(self, original: Death) -> Self:
        return replace(self, original=original)

    def trial(self, bench: Bench, repro: Repro, effort: Effort = Effort.QUICK) -> AbstractContextManager[Trial]:
        return bench.trial(repro, fresh=True)  # a fault in memory can hide in a used heap, or strike the next candidate

    def observe(self, bench: Bench, repro: Repro, effort: Effort) -> Death:
        is_final = effort is Effort.FINAL
        patience = limits.CANDIDATE_SECONDS if is_final else bench.patience
        for processes in range(1, 1 + (_PROCESSES if is_final else 1)):
            with self.trial(bench, repro) as trial, bench.waiting(patience):
                seen = msgspec.structs.replace(_first_call(trial, "slow"), processes=processes)
            if not isinstance(self.judge(seen, None), Holds):
                return seen
            if seen.hangs:
                break
        # The draft says that the baseline works. And many an edit makes a loop endless, whoever runs it.
        if trial.has_fast and (effort is not Effort.QUICK or seen.hangs):
            with bench.trial(repro, fresh=is_final) as trial, bench.waiting(baseline_patience(seen, patience)):
                trial.first_call("fast")
        return seen

    def judge(self, seen: Death, best: Death | None) -> Verdict[Death]:
        if not seen.signature:
            return Rejected("it runs", seen)
        if self.original and not seen.is_like(self.original):
            return Rejected(f"it ends in another way, {seen.signature}", seen, is_absent=False)
        return Holds(seen)

    def compare(self, trial: Trial, side: str, seen: Death) -> Gap | None:
        if (found := _first_call(trial, side)).signature:
            return Gap.of_symptom(stays=True) if found.is_like(seen) else None
        return Gap.of_symptom(stays=False) if not trial.has_fast or trial.agreement(side).is_same else None

    def patience(self, seen: Death) -> float:
        return _SEARCH_HANG_SECONDS if seen.hangs else super().patience(seen)

    def describe(self, seen: Death, baseline: Baseline) -> str:
        if not seen.message:
            return f"ends in {seen.signature}"
        return f"ends in {seen.ending}: {' '.join(seen.message.split())}"

    def headline(self, seen: Death, baseline: Baseline) -> str:
        return f"under jit ends in {seen.ending}"

    def matter(self, baseline: Baseline) -> str:
        return "This looks like a bug in XLA: a valid module should compile and run, or be refused with an error."


def baseline_patience(seen: Death, patience: float) -> float:
    return patience * _BASELINE_SHARE if seen.hangs else patience
