"""What a symptom is."""

from abc import ABC, abstractmethod
from typing import ClassVar

from msgspec import Struct

from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab, Trial
from xlamin.measure.statistics import SEARCH, Plan
from xlamin.program.comparison import Comparison
from xlamin.worker.client import WorkerFailure


class Evidence(Struct, frozen=True, omit_defaults=True):
    holds: bool
    why: str = ""  # what was seen, in a few words
    failed: bool = False  # it could not be measured at all
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    slow: float = 0.0  # seconds
    fast: float = 0.0
    samples: tuple[tuple[float, float], ...] = ()  # each a slow and a fast time
    figures: dict[str, float] = {}

    @property
    def gap(self) -> float:
        return self.slow - self.fast


class Bar(Struct, frozen=True):
    """What a program must show to count. The defaults ask only whether there is anything to report."""

    ratio: float = 1.3
    gap: float = 0.0
    differing: float = 5e-4  # share of elements: a rounding difference can flip a few comparisons
    degenerate: float = 1.0
    signature: str = ""
    cold_ratio: float = 0.0  # where the gap is page faults: the ratio when the baseline has to take its own


class Symptom(ABC):
    name: ClassVar[str]
    baselines: ClassVar[tuple[str, ...]]  # those that triage tries, in order
    timed: ClassVar[bool] = False
    depends_on_values: ClassVar[bool] = False
    judges_text: ClassVar[bool] = False  # so a candidate need not mean anything

    def __init__(self, argument: str = "") -> None:
        self.argument = argument

    def observe(
        self, lab: Lab, comparison: Comparison, bar: Bar, plan: Plan = SEARCH, *, fresh: bool = False
    ) -> Evidence:
        """One process's view."""
        try:
            return self._observe(lab, comparison, bar, plan, fresh)
        except WorkerFailure as failure:
            return Evidence(False, f"could not run ({failure})", failed=True)

    def confirm(self, lab: Lab, repro: Repro, bar: Bar, comparison: Comparison | None = None) -> Evidence:
        """The last word, from several fresh processes. A stored repro comes without its Comparison."""
        try:
            return self._confirm(lab, repro, bar, comparison)
        except WorkerFailure as failure:
            return Evidence(False, f"could not run ({failure})", failed=True)

    @abstractmethod
    def _observe(self, lab: Lab, comparison: Comparison, bar: Bar, plan: Plan, fresh: bool) -> Evidence: ...

    @abstractmethod
    def _confirm(self, lab: Lab, repro: Repro, bar: Bar, comparison: Comparison | None) -> Evidence: ...

    def remaining(self, trial: Trial, side: str, reference: Evidence) -> float | None:
        """The share of the symptom that another form of the suspect still shows, or None if that form is invalid.

        `fast` has had its first call, and `side` has not.
        """
        return None

    def bar(self, original: Evidence) -> Bar:
        """What smaller programs must show to count as the same fault."""
        return Bar()
