"""Collects what there is to say of a program, other than findings."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from xlamin.baselines.base import Baseline
from xlamin.errors import XlaminError
from xlamin.measure.budget import OutOfTime
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import Rejected, Unsure, Verdict


@contextmanager
def errors_noted(unexamined: list[str], what: str) -> Iterator[None]:
    """Ends only the block if xlamin's own code fails in it, and notes what then went unexamined."""
    try:
        yield
    except (OutOfTime, XlaminError):
        raise
    except Exception as error:  # its message is left out, as it may quote the user's values
        unexamined.append(f"{what} failed with an error in xlamin itself ({type(error).__name__}). Please report that")


@dataclass
class Notes:
    ratios: dict[str, dict[str, float]] = field(default_factory=dict)  # of the whole function, by symptom and baseline
    best: dict[str, tuple[float, Baseline]] = field(default_factory=dict)  # by symptom, of forms with the same values
    ruled_out: list[str] = field(default_factory=list)
    leads: list[str] = field(default_factory=list)  # measured facts with no verdict
    missed: list[str] = field(default_factory=list)  # why "no fault was found" cannot be said
    unsure: dict[str, list[str]] = field(default_factory=dict)  # by symptom; missed unless that one is found
    _failures: dict[tuple[str, str], str | None] = field(default_factory=dict)  # None once one of the kind has run

    def add(self, criterion: Criterion[Any], baseline: Baseline, verdict: Verdict[Any]) -> None:
        kind, words = (criterion.name, baseline.name), f"{criterion.name} {baseline.phrase}: {verdict.why}"
        if verdict.seen and verdict.seen.ratio:
            has_same_values = getattr(verdict.seen, "has_same_values", False)
            self.add_ratio(criterion, baseline, verdict.seen.ratio, is_usable=has_same_values)
        if isinstance(verdict, Unsure) and verdict.seen is None:
            self._failures.setdefault(kind, words)
            return
        self._failures[kind] = None
        if isinstance(verdict, Unsure):
            self.unsure.setdefault(criterion.name, []).append(words)
        elif isinstance(verdict, Rejected):
            self.ruled_out.append(words)

    def add_ratio(self, criterion: Criterion[Any], baseline: Baseline, ratio: float, *, is_usable: bool = True) -> None:
        if is_usable and ratio > self.best.get(criterion.name, (0.0,))[0]:
            self.best[criterion.name] = ratio, baseline
        ratios = self.ratios.setdefault(criterion.name, {})
        ratios[baseline.spec] = max(ratio, ratios.get(baseline.spec, 0))

    def settle(self, symptom: str) -> None:
        """Forgets the doubts about a symptom that has been found after all."""
        self.unsure.pop(symptom, None)
        self._failures = {kind: words for kind, words in self._failures.items() if kind[0] != symptom}

    @property
    def all_missed(self) -> list[str]:
        unsure = (words for each in self.unsure.values() for words in each)
        return [*dict.fromkeys(self.missed), *dict.fromkeys(unsure), *filter(None, self._failures.values())]
