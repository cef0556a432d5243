"""What a symptom is: a criterion, with its observation, its place in triage, and its words."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Generic, Self

from xlamin import limits
from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab, Trial
from xlamin.program.comparison import Setup
from xlamin.symptoms.verdict import Effort, S, Seen, Unsure, Verdict
from xlamin.worker.client import WorkerFailure

if TYPE_CHECKING:
    from xlamin.symptoms.examination import Diagnosis, Examination, Sighting


@dataclass(frozen=True)
class Criterion(ABC, Generic[S]):
    """With its defaults, it asks whether there is anything to report. `keeping` asks for the same fault again."""

    argument: str = ""
    error_share: float = 1.0  # of the error rate, where several statistical tests stand behind one claim

    name: ClassVar[str]  # also that of its folder of templates
    seen: ClassVar[type[Seen]]
    cures: ClassVar[tuple[str, ...]] = ()  # the baselines that are tried as its cure, the narrowest first
    extra_moves: ClassVar[tuple[str, ...]] = ()  # keys of `passes.EXTRA`
    is_grave: ClassVar[bool] = False  # it outranks any loss of time
    is_unasked: ClassVar[bool] = True  # triage looks for it without being told to
    needs_results: ClassVar[bool] = True  # triage looks for it only in a program that ran
    needs_device: ClassVar[bool] = False  # the compiler alone cannot show it, so it is not sought for a target
    needs_clock: ClassVar[bool] = False  # so nothing may run beside a trial
    lies_in_kernels: ClassVar[bool] = False  # so a profile says where to look
    runs_program: ClassVar[bool] = True  # so its repro has dumps to compare, and options to try
    ratios_key: ClassVar[str] = ""  # under which `check --json` lists its ratios
    search_word: ClassVar[str] = ""  # for finding duplicates upstream

    # Deciding.

    @abstractmethod
    def observe(self, lab: Lab, repro: Repro, effort: Effort) -> S:
        """All the I/O. It may raise WorkerFailure."""

    @abstractmethod
    def judge(self, seen: S, best: S | None) -> Verdict[S]:
        """Pure. With `best`, the symptom must also be about as strong as that, which stops a drift to the threshold."""

    def check(self, lab: Lab, repro: Repro, effort: Effort, best: S | None = None) -> Verdict[S]:
        try:
            return self.judge(self.observe(lab, repro, effort), best)
        except WorkerFailure as failure:
            return Unsure(f"it could not run ({failure.first_line})")

    def keeping(self, original: S) -> Self:
        """What smaller programs must show."""
        return self

    def set_up(self, setup: Setup) -> Setup:
        """The settings under which smaller programs are to show it."""
        return setup

    def laxer(self) -> Sequence[Self]:
        """What to settle for, in turn, where the search ends on a program that is too large to read."""
        return ()

    def trial(self, lab: Lab, repro: Repro, effort: Effort = Effort.QUICK) -> AbstractContextManager[Trial]:
        return lab.trial(repro, fresh=effort is not Effort.QUICK)

    def removed(self, trial: Trial, side: str, seen: S) -> float | None:
        """The share of the symptom that another form of the suspect removes. None if it gives other values.

        No side need have had its first call.
        """
        return None

    @property
    def known_cure(self) -> str | None:
        """A baseline that observing the original has already shown to be its cure."""
        return None

    def patience(self, seen: S) -> float:
        """Seconds after which a compilation or a call of a smaller program is given up."""
        return limits.CANDIDATE_SECONDS

    def least_final_seconds(self) -> float:
        """What confirming takes even for the smallest program."""
        return 0.0

    def finishes(self, seen: S) -> bool:
        """Whether a call of the suspect ends, well or badly."""
        return True

    # Triage.

    @abstractmethod
    def look(self, examination: "Examination") -> "Iterator[Sighting | Diagnosis]":
        """A later sighting takes the place of an earlier one."""

    def seconds_lost(self, seen: S, calls: int) -> float:
        return 0.0

    # Words. Only `describe` may quote the compiler, and none may hold the user's names.

    @abstractmethod
    def describe(self, seen: S, baseline: Baseline) -> str:
        """Follows the function's name."""

    @abstractmethod
    def headline(self, seen: S, baseline: Baseline) -> str:
        """Follows the names of the ops in a title."""

    def matter(self, baseline: Baseline) -> str:
        return baseline.matter

    def amount(self, cost: float) -> str:
        """For a symptom that has a size."""
        return f"{cost:.2f} s" if cost >= 1 else f"{1e3 * cost:.3g} ms"
