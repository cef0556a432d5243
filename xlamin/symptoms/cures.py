"""Tries baselines as cures: how much of a symptom does each remove?"""

import statistics
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import Seen
from xlamin.worker.client import WorkerFailure

CURES, HELPS = 0.8, 0.4  # shares of the symptom that are removed
_HINTS = 0.15  # so much might be more on a second look, or beside another cure
_WORTH_A_PLACE = 0.1  # what each further part of a cure must add, or noise alone would add parts
_MOST_CANDIDATES = 4


class Cure(NamedTuple):
    baseline: Baseline
    share: float


@dataclass(frozen=True)
class Cures:
    """Each is tried on the suspect alone, so that making the baseline slower can never pass for a cure."""

    lab: Lab
    criterion: Criterion[Any]
    repro: Repro
    seen: Seen

    def once(self, cure: Baseline) -> float | None:
        """None if it does not apply, fails, or gives other values."""
        with (
            suppress(WorkerFailure),
            self.lab.waiting(self.criterion.patience(self.seen)),
            self.criterion.trial(self.lab, self.repro) as trial,
        ):
            if cure.add_to(trial, "cured"):
                return self.criterion.removed(trial, "cured", self.seen)
        return None

    def share(self, cure: Baseline) -> float | None:
        """A share between a clear no and a clear yes is the median of three compilations."""
        first = self.once(cure)
        if first is None or not _HINTS < first < CURES:
            return first
        shares = [first, self.once(cure), self.once(cure)]
        return statistics.median(share or 0.0 for share in shares)

    def improving(self, candidates: Iterable[Baseline]) -> Iterator[Cure]:
        """Ever better cures, until one is enough: each candidate alone, and then the most helpful together."""
        best, hints = 0.0, list[Cure]()
        for candidate in islice(candidates, _MOST_CANDIDATES):
            if (share := self.once(candidate) or 0.0) > _HINTS:
                hints.append(Cure(candidate, share))
            if share > max(best, _HINTS):
                yield hints[-1]
                best = share
            if best >= CURES:
                return
        hints.sort(key=lambda cure: -cure.share)
        for hint in hints[1:]:
            both = hints[0].baseline.joined(hint.baseline)
            if both and (share := self.once(both) or 0.0) > hints[0].share + _WORTH_A_PLACE:
                hints[0] = Cure(both, share)
                yield hints[0]
            if hints[0].share >= CURES:
                return
