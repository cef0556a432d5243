"""Defines what a symptom is: it reads a program, judges what it read, and has words for that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import ClassVar, Generic, Self

from xlamin import limits
from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench, Trial
from xlamin.measure.first_run import FirstRun
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Gap, S, Seen, Unsure, Verdict
from xlamin.worker.client import WorkerFailure


@dataclass(frozen=True)
class Criterion(ABC, Generic[S]):
    """Decides whether a program shows one symptom, such as running slowly.

    With its defaults it asks whether there is anything to report. `keeping` gives the one that asks for the same fault.
    """

    argument: str = ""
    error_share: float = 1.0  # of the error rate, where several statistical tests stand behind one claim
    stays_strict: bool = False  # nothing laxer will do for a small program

    name: ClassVar[str]  # also that of its folder of templates
    seen: ClassVar[type[Seen]]
    is_grave: ClassVar[bool] = False  # it outranks any loss of time
    needs_results: ClassVar[bool] = True  # triage looks for it only in a program that ran
    needs_device: ClassVar[bool] = False  # the compiler alone cannot show it, so it is not sought for a target
    needs_clock: ClassVar[bool] = False  # so nothing may run beside a trial
    needs_first_compilation: ClassVar[bool] = False  # so nothing may be compiled ahead, or remembered
    runs_program: ClassVar[bool] = True  # so it is sought unasked, and its repro has dumps and options to try
    needs_all_trips: ClassVar[bool] = False  # it grows with a loop's trips, which need not be run to show it
    is_paid_in_each_call: ClassVar[bool] = False  # so kernels and the heap bear on it
    search_word: ClassVar[str] = ""  # for finding duplicates upstream

    # Reading.

    @abstractmethod
    def observe(self, bench: Bench, repro: Repro, effort: Effort) -> S:
        """Reads the script's two sides. It may raise WorkerFailure."""

    def compare(self, trial: Trial, side: str, seen: S) -> Gap | None:
        """Returns the suspect's cost beside that of a further side, or None if that gives other values.

        Where the symptom has no size, a side that shows it costs 1 and one that does not costs 0.
        """
        return None

    def trial(self, bench: Bench, repro: Repro, effort: Effort = Effort.QUICK) -> AbstractContextManager[Trial]:
        return bench.trial(repro, fresh=effort is not Effort.QUICK)

    def patience(self, seen: S) -> float:
        """Returns the seconds after which a compilation or a call of another form of the program is given up."""
        return limits.CANDIDATE_SECONDS

    def longest_call(self, seen: S) -> float:
        """Returns the seconds after which a call of another form has lost for certain, or 0 if time is not judged."""
        return 0.0

    # Judging.

    @abstractmethod
    def judge(self, seen: S, best: S | None) -> Verdict[S]:
        """Returns the verdict on an observation, and does no I/O.

        With `best`, the symptom must be about as strong as that, so that a search cannot drift down to the threshold.
        """

    def check(self, bench: Bench, repro: Repro, effort: Effort, best: S | None = None) -> Verdict[S]:
        try:
            return self.judge(self.observe(bench, repro, effort), best)
        except WorkerFailure as failure:
            return Unsure(f"it could not run ({failure.first_line})")

    def keeping(self, original: S) -> Self:
        """Returns the criterion that smaller programs must meet."""
        return self

    def for_cures(self, seen: S) -> Self:
        """Returns the criterion that asks whether a baseline removes a good part of a known symptom."""
        return self

    def could_outrank(self, run: FirstRun, worst_seconds: float) -> bool:
        """Returns whether it could be worse, in a program with this first run, than a finding that loses so much."""
        return True

    def seconds_lost(self, seen: S) -> float:
        """Returns the time that it costs, each time that it is paid."""
        return 0.0

    def kept_clear(self, original: S) -> Self:
        """Returns it so that a strong symptom stays clear. Where nothing else marks it, a weak one may be another."""
        return self

    def laxer(self) -> Sequence[Self]:
        """Returns what to settle for, in turn, where the search ends on a program that is too large to read."""
        return ()

    # Words. Only `describe` may quote the compiler, and none may hold the user's names.

    @abstractmethod
    def describe(self, seen: S, baseline: Baseline) -> str:
        """Returns the words that follow the function's name."""

    @abstractmethod
    def headline(self, seen: S, baseline: Baseline) -> str:
        """Returns the words that follow the names of the ops in a title."""

    def matter(self, baseline: Baseline) -> str:
        return baseline.matter

    def amount(self, cost: float) -> str:
        return f"{cost:.2f} s" if cost >= 1 else f"{1e3 * cost:.3g} ms"
