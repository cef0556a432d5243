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
from xlamin.program.sharding.replication import may_deadlock
from xlamin.symptoms import endless
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.examination import Diagnosis, Examination, Sighting
from xlamin.symptoms.verdict import Effort, Holds, Rejected, Seen, Verdict
from xlamin.worker.client import Ending, WorkerFailure, useful_part

_BASELINES = (
    "one-device",
    "eager",
    "op-by-op",
)
_PROCESSES = 4
_SEARCH_HANG_SECONDS = 15.0  # a guess, which confirmation puts to the full limit
_BASELINE_SHARE = 0.25  # of the time after which the suspect hangs. Beside a slower baseline, it may only be slow too
_SLOWEST_BASELINE_SECONDS = 0.2
_LONGEST_MESSAGE = 1500
_COMPILERS_STATUS = re.compile(r"\w*RuntimeError: (INTERNAL|UNKNOWN|RESOURCE_EXHAUSTED: Shared memory)")
_OUT_OF_MEMORY = re.compile(
    r"RESOURCE_EXHAUSTED(?!: Shared memory)|bad_alloc|[Oo]ut of memory|MemoryError|allocat\w+ (failed|memory)"
)
_REFUSED = re.compile(r"UNKNOWN: .*error: '[\w.]+' op ")  # MLIR's way to say that it does not take an op
_ENDINGS = {Ending.EXCEPTION: "an internal error", Ending.HANG: "a hang", Ending.EXIT: "a fatal error"}
_PREFIX = re.compile(r"^\w*RuntimeError: |^\S+:\d+\] ")
_PARTICULAR = re.compile(r"loc\(.*?\)|%[\w.-]+|\w+\[[\d,]*\](\{[\d,]*\})?|(?<![\w.])/\S+|0x[0-9a-f]+|\b\d+\b")


class Death(Seen, frozen=True, omit_defaults=True):
    signature: str = ""  # the same for the same crash in a smaller program; empty if it ran
    hangs: bool = False
    processes: int = 1
    message: str = ""  # the compiler's own words

    @property
    def ending(self) -> str:
        """Such as "SIGSEGV while running"."""
        return self.signature.partition(":")[0]

    @property
    def is_in_compiler(self) -> bool:
        return self.ending.endswith("compiling")

    @property
    def signal_name(self) -> str:
        return found[0] if (found := re.match(r"SIG\w+", self.signature)) else ""

    @property
    def raises(self) -> bool:
        return self.signature.startswith(_ENDINGS[Ending.EXCEPTION])

    def is_like(self, other: "Death") -> bool:
        """An error is known by its message alone. Format 1 has each as "while running"."""
        if self.raises and other.raises:
            return self.signature.partition(":")[2] == other.signature.partition(":")[2]
        return self.signature == other.signature

    @property
    def phrase(self) -> str:
        """The longest stretch of the message that holds no shape, name or number, by which a repro knows it."""
        return max(re.split(r"(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])", self.signature.partition(": ")[2]), key=len).strip()


def death(failure: WorkerFailure) -> Death | None:
    """None if this is no crash of XLA's."""
    is_xlas = failure.ending is not Ending.EXCEPTION or _COMPILERS_STATUS.match(failure.message)
    if not is_xlas or failure.signal_name == "SIGKILL" or _OUT_OF_MEMORY.search(failure.message):
        return None
    if _REFUSED.search(failure.message):
        return None
    message = useful_part(failure.message)
    general = _PARTICULAR.sub("_", _PREFIX.sub("", message.partition("\n")[0]))
    ending = f"{failure.signal_name or _ENDINGS[failure.ending]} while {'running' if failure.compiled else 'compiling'}"
    if len(message) > _LONGEST_MESSAGE:
        message = message[:_LONGEST_MESSAGE].rpartition(" ")[0] + " ..."
    return Death(f"{ending}: {general[:100]}" if general else ending, failure.ending is Ending.HANG, message=message)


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

    @property
    def extra_moves(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("any valid text",) if self.original and self.original.is_in_compiler else ()

    def keeping(self, original: Death) -> Self:
        return replace(self, original=original)

    def trial(self, lab: Lab, repro: Repro, effort: Effort = Effort.QUICK) -> AbstractContextManager[Trial]:
        return lab.trial(repro, fresh=True)  # a fault in memory can hide in a used heap, or strike the next candidate

    def observe(self, lab: Lab, repro: Repro, effort: Effort) -> Death:
        is_final = effort is Effort.FINAL
        patience = limits.CANDIDATE_SECONDS if is_final else lab.patience
        for processes in range(1, 1 + (_PROCESSES if is_final else 1)):
            with self.trial(lab, repro) as trial, lab.waiting(patience):
                seen = msgspec.structs.replace(_first_call(trial, "slow"), processes=processes)
            if not isinstance(self.judge(seen, None), Holds):
                return seen
            if seen.hangs:
                break
        # The draft says that the baseline works. And many an edit makes a loop endless, whoever runs it.
        if trial.has_fast and (effort is not Effort.QUICK or seen.hangs):
            with lab.trial(repro, fresh=is_final) as trial, lab.waiting(_baseline_seconds(seen, patience)):
                trial.first_call("fast")
        return seen

    def judge(self, seen: Death, best: Death | None) -> Verdict[Death]:
        if not seen.signature:
            return Rejected("it runs", seen)
        if self.original and not seen.is_like(self.original):
            return Rejected(f"it ends in another way, {seen.signature}", seen, is_absent=False)
        return Holds(seen)

    def removed(self, trial: Trial, side: str, seen: Death) -> float | None:
        if (found := _first_call(trial, side)).signature:
            return 0.0 if found.is_like(seen) else None
        return 1.0 if not trial.has_fast or trial.agreement(side).is_same else None

    def patience(self, seen: Death) -> float:
        return _SEARCH_HANG_SECONDS if seen.hangs else super().patience(seen)

    def least_final_seconds(self) -> float:
        return limits.CANDIDATE_SECONDS if self.original and self.original.hangs else 0.0

    def finishes(self, seen: Death) -> bool:
        return not seen.hangs

    def look(self, examination: Examination) -> Iterator[Sighting | Diagnosis]:
        failure = examination.failure
        if not failure:
            examination.ruled_out.append("crash: none")
        elif (
            (seen := death(failure)) and not (seen.is_in_compiler or seen.raises) and may_deadlock(examination.program)
        ):
            examination.missed.append(
                f"it ends in {seen.ending}, and its devices may take different paths to a collective. "
                "Make the conditions of the loops and branches around each collective the same on all devices"
            )
        elif seen and seen.hangs and failure.compiled:
            yield from _running_on(examination, seen)
        elif seen:
            yield Sighting(_working_baseline(examination, seen) or Baseline(), examination.program, seen)

    def describe(self, seen: Death, baseline: Baseline) -> str:
        if not seen.message:
            return f"ends in {seen.signature}"
        return f"ends in {seen.ending}: {' '.join(seen.message.split())}"

    def headline(self, seen: Death, baseline: Baseline) -> str:
        return f"under jit ends in {seen.ending}"

    def matter(self, baseline: Baseline) -> str:
        return "This looks like a bug in XLA: a valid module should compile and run, or be refused with an error."


def _running_on(examination: Examination, seen: Death) -> Iterator[Sighting | Diagnosis]:
    """A call that does not return is XLA's matter only if the same work is soon done another way."""
    with suppress(WorkerFailure):
        if diagnosis := endless.without_jit(examination, examination.lab.patience):
            yield diagnosis
            return
        if baseline := _working_baseline(examination, seen):
            yield endless.by_rounding(examination) or Sighting(baseline, examination.program, seen)
            return
    examination.missed.append(
        f"a call takes over {examination.lab.patience:.0f} s, and is not known to be quicker without jit. "
        "Call it with less work"
    )


def _baseline_seconds(seen: Death, patience: float) -> float:
    return patience * _BASELINE_SHARE if seen.hangs else patience


def _working_baseline(examination: Examination, seen: Death) -> Baseline | None:
    lab, program = examination.lab, examination.program
    for baseline in examination.candidates(_BASELINES):
        comparison = baseline.apply(program)
        if comparison and baseline.least_run_seconds(program) < _SLOWEST_BASELINE_SECONDS:
            with (
                suppress(WorkerFailure),
                lab.trial(lab.lift(comparison)) as trial,
                lab.waiting(_baseline_seconds(seen, lab.patience)),
            ):
                trial.first_call("fast")
                return baseline
    return None
