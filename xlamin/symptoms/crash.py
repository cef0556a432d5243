"""The suspect dies of a signal, raises an internal error of XLA's, or hangs."""

import re
import textwrap
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Self

import msgspec

from xlamin import limits
from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench, Trial
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import Effort, Gap, Holds, Rejected, Seen, Verdict
from xlamin.worker.client import Ending, WorkerFailure, useful_part

_PROCESSES = 4
_SEARCH_HANG_SECONDS = 15.0  # a guess, which confirmation puts to the full limit
_BASELINE_SHARE = 0.25  # of the time after which the suspect hangs. Beside a slower baseline, it may only be slow too
_LONGEST_MESSAGE, _LONGEST_HEADLINE = 1500, 200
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
    def never_returns(self) -> bool:
        return self.hangs

    @property
    def ending(self) -> str:
        """Such as "SIGSEGV while running"."""
        return self.signature.partition(":")[0]

    @property
    def headline(self) -> str:
        """Returns the start of the compiler's message, or of the signature for a stored crash that has none."""
        text = self.message or self.signature.partition(": ")[2]
        return textwrap.shorten(_PREFIX.sub("", text.partition("\n")[0]), _LONGEST_HEADLINE, placeholder=" ...")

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
