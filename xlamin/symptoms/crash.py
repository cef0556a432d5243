"""The suspect dies of a signal, raises an internal error of XLA's, or hangs."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Self

import msgspec

from xlamin import limits
from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab, Trial
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.examination import Examination, Sighting
from xlamin.symptoms.verdict import Effort, Holds, Rejected, Seen, Verdict
from xlamin.worker.client import Ending, WorkerFailure

_BASELINES = ("eager", "op-by-op")
_PROCESSES = 4
_SEARCH_HANG_SECONDS = 15.0  # a guess, which confirmation puts to the full limit
_SLOWEST_BASELINE_SECONDS = 0.2
_OUT_OF_MEMORY = re.compile(r"RESOURCE_EXHAUSTED|bad_alloc|[Oo]ut of memory|MemoryError|allocat\w+ (failed|memory)")
_ENDINGS = {Ending.EXCEPTION: "an internal error", Ending.HANG: "a hang", Ending.EXIT: "a fatal error"}


class Death(Seen, frozen=True, omit_defaults=True):
    signature: str = ""  # the same for the same crash in a smaller program; empty if it ran
    hangs: bool = False
    processes: int = 1


def death(failure: WorkerFailure) -> Death | None:
    """None if this is no crash of XLA's."""
    internal = failure.ending is not Ending.EXCEPTION or "INTERNAL" in failure.message
    if not internal or failure.signal_name == "SIGKILL" or _OUT_OF_MEMORY.search(failure.message):
        return None
    first_line = failure.message.partition("\n")[0].removeprefix("JaxRuntimeError: ")
    general = re.sub(r"%[\w.-]+|\w+\[[\d,]*\](\{[\d,]*\})?|(?<![\w.])/\S+|0x[0-9a-f]+|\b\d+\b", "_", first_line)
    signature = (
        f"{failure.signal_name or _ENDINGS[failure.ending]} while {'running' if failure.compiled else 'compiling'}"
    )
    return Death(f"{signature}: {general[:100]}" if general else signature, failure.ending is Ending.HANG)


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
    cures = ("option", "barrier")
    is_grave = True
    needs_results = False
    search_word = "crash"

    def keeping(self, original: Death) -> Self:
        return replace(self, original=original)

    def trial(self, lab: Lab, repro: Repro, effort: Effort = Effort.QUICK) -> AbstractContextManager[Trial]:
        return lab.trial(repro, fresh=True)  # a fault in memory can hide in a used heap, or strike the next candidate

    def observe(self, lab: Lab, repro: Repro, effort: Effort) -> Death:
        is_final = effort is Effort.FINAL
        for processes in range(1, 1 + (_PROCESSES if is_final else 1)):
            with self.trial(lab, repro) as trial, lab.waiting(limits.CANDIDATE_SECONDS if is_final else lab.patience):
                seen = msgspec.structs.replace(_first_call(trial, "slow"), processes=processes)
            if not isinstance(self.judge(seen, None), Holds):
                return seen
            if seen.hangs:
                break
        if trial.has_fast and effort is not Effort.QUICK:  # the draft says that the baseline works
            with lab.trial(repro, fresh=is_final) as trial:
                trial.first_call("fast")
        return seen

    def judge(self, seen: Death, best: Death | None) -> Verdict[Death]:
        if not seen.signature:
            return Rejected("it runs", seen)
        if self.original and seen.signature != self.original.signature:
            return Rejected(f"it ends in another way, {seen.signature}", seen, is_absent=False)
        return Holds(seen)

    def removed(self, trial: Trial, side: str, seen: Death) -> float | None:
        if signature := _first_call(trial, side).signature:
            return 0.0 if signature == seen.signature else None
        return 1.0 if not trial.has_fast or trial.agreement(side).is_same else None

    def patience(self, seen: Death) -> float:
        return _SEARCH_HANG_SECONDS if seen.hangs else super().patience(seen)

    def least_final_seconds(self) -> float:
        return limits.CANDIDATE_SECONDS if self.original and self.original.hangs else 0.0

    def finishes(self, seen: Death) -> bool:
        return not seen.hangs

    def look(self, examination: Examination) -> Iterator[Sighting]:
        if not examination.failure:
            examination.ruled_out.append("crash: it compiles and runs")
        elif seen := death(examination.failure):
            yield Sighting(_working_baseline(examination), examination.program, seen)

    def describe(self, seen: Death, baseline: Baseline) -> str:
        return f"ends in {seen.signature}"

    def headline(self, seen: Death, baseline: Baseline) -> str:
        return f"under jit ends in {seen.signature.partition(':')[0]}"

    def matter(self, baseline: Baseline) -> str:
        return "This looks like a bug in XLA: a valid module should compile and run, or be refused with an error."


def _working_baseline(examination: Examination) -> Baseline:
    lab, program = examination.lab, examination.program
    for baseline in examination.candidates(_BASELINES):
        comparison = baseline.apply(program)
        if comparison and baseline.least_run_seconds(program) < _SLOWEST_BASELINE_SECONDS:
            with suppress(WorkerFailure), lab.trial(lab.lift(comparison)) as trial:
                trial.first_call("fast")
                return baseline
    return Baseline()
