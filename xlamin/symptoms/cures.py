"""Tries baselines as cures: how much of a symptom does each remove?"""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import Seen
from xlamin.worker.client import WorkerFailure

CURES, HELPS = 0.8, 0.4  # shares of the symptom that are removed
_HINTS = 0.15  # so much might be more on a second look, or beside another cure
_WORTH_A_PLACE = 0.1  # what a later cure or a further part must add, or noise alone would choose it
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

    def improving(self, *kinds: Iterable[Baseline]) -> Iterator[Cure]:
        """Ever better cures, until one is enough: a candidate of each kind in turn, then the most helpful together."""
        best = 0.0
        for cure in self._attempts(kinds):
            if cure.share > max(best + _WORTH_A_PLACE, _HINTS):
                yield cure
                best = cure.share
            if best >= CURES:
                return

    def _attempts(self, kinds: Sequence[Iterable[Baseline]]) -> Iterator[Cure]:
        hints: list[Cure] = []
        turns = zip_longest(*(islice(candidates, _MOST_CANDIDATES) for candidates in kinds))
        for candidate in filter(None, chain.from_iterable(turns)):
            yield (cure := Cure(candidate, self.once(candidate) or 0.0))
            if cure.share > _HINTS:
                hints.append(cure)
        hints.sort(key=lambda cure: -cure.share)
        for name in dict.fromkeys(hint.baseline.name for hint in hints):
            together, *others = (hint for hint in hints if hint.baseline.name == name)
            for other in others:
                both = together.baseline.joined(other.baseline)
                if both and (share := self.once(both) or 0.0) > together.share + _WORTH_A_PLACE:
                    yield (together := Cure(both, share))
