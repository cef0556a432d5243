"""Defines the record of what each baseline did for one symptom of one program. Every command reads it."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from xlamin import baselines
from xlamin.baselines.base import Baseline, Choice
from xlamin.symptoms.verdict import Gap, Seen


class Result(Struct, frozen=True):
    """Holds the suspect's cost beside that of one baseline, or else why there is none."""

    choice: Choice
    seen: Gap | None = None
    failure: str = ""  # empty if the baseline gives other values, or does not apply
    seconds: float = 0.0  # that measuring it took

    @property
    def baseline(self) -> Baseline:
        return baselines.restore(self.choice)

    @property
    def is_usable(self) -> bool:
        return self.seen is not None and self.seen.has_same_values

    @property
    def left(self) -> float:
        """Returns the share of the suspect's cost that remains. A baseline that is not usable leaves it all."""
        return 1 / (self.seen.ratio or 1) if self.seen and self.is_usable else 1.0

    def share_of(self, symptom: Seen) -> float:
        """Returns the share of that symptom which it removes."""
        return (1 - self.left) * (symptom.slow / symptom.gap if isinstance(symptom, Gap) else 1)


class Evidence:
    """Holds the results in the order in which they were measured, at most one for each baseline."""

    def __init__(self, results: Iterable[Result] = ()) -> None:
        self._results = {result.choice: result for result in results}

    def __iter__(self) -> Iterator[Result]:
        return iter(list(self._results.values()))

    def of(self, baseline: Baseline) -> Result | None:
        return self._results.get(baseline.choice)

    def add(self, result: Result) -> Result:
        self._results[result.choice] = result
        return result
