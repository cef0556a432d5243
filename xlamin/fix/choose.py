"""Chooses the few edits that are worth verifying, from the evidence and from what the explorer adds to it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from xlamin import policy
from xlamin.baselines import Barrier, Option
from xlamin.baselines.base import Baseline, Clues
from xlamin.explore.evidence import Evidence, Result
from xlamin.explore.explorer import Explorer, in_turn
from xlamin.fix.document import NoEdit
from xlamin.fix.edits import EDITS
from xlamin.fix.edits.base import Suspect
from xlamin.fix.patch import Edit, Patch
from xlamin.measure import heap
from xlamin.symptoms import Memory, Run

_MOST_BARRIERS, _MOST_SCREENED = 16, 24  # screening takes only a compilation
_AS_GOOD = 1.25  # times the cost that the best edit leaves


class Offer(NamedTuple):
    """Holds a patch that is yet to be verified."""

    baseline: Baseline
    edits: tuple[Edit, ...]
    patch: Patch

    @classmethod
    def of(cls, baseline: Baseline, suspect: Suspect, complaint: str) -> "Offer":
        """Raises NoEdit if the baseline cannot be written into the user's source."""
        edits = tuple(EDITS[type(baseline)](baseline, suspect))
        return cls(baseline, edits, Patch.of(edits, suspect.sources.folder, complaint))

    @property
    def how(self) -> str:
        """Returns the words that follow the function's name."""
        lines = dict.fromkeys(edit.document.name_of(edit.node) for edit in self.edits)
        return f"{self.baseline.phrase} at {', '.join(lines)}"


@dataclass
class Chooser:
    """Results gather in the explorer's evidence, so running out of time loses only what was not yet tried."""

    suspect: Suspect
    complaint: str
    explorer: Explorer
    refusals: dict[Baseline, str] = field(default_factory=dict)  # why each of these has no edit
    _offers: dict[Baseline, Offer] = field(default_factory=dict)

    def offer(self, baseline: Baseline) -> Offer | None:
        if type(baseline) in EDITS and baseline not in self._offers and baseline not in self.refusals:
            try:
                self._offers[baseline] = Offer.of(baseline, self.suspect, self.complaint)
            except NoEdit as why:
                self.refusals[baseline] = str(why)
        return self._offers.get(baseline)

    def search(self, clues: Clues) -> None:
        """Explores ever wider, until an edit removes most of the symptom."""
        for result in self._results(clues):
            # For a grave fault an edit at its line is worth more than an option, so the search goes on.
            is_last_resort = self.explorer.criterion.is_grave and isinstance(result.baseline, Option)
            is_enough = result.share_of(self.explorer.seen) >= policy.CURES and result.left < 1 / policy.CLEAR_RATIO
            if is_enough and not is_last_resort and self.offer(result.baseline):
                return

    def _results(self, clues: Clues) -> Iterator[Result]:
        explorer, program = self.explorer, self.suspect.program
        yield from sorted(explorer.evidence, key=lambda each: each.left)
        barriers = lambda: self._editable(Barrier().candidates(program, clues))  # noqa: E731
        if (
            isinstance(explorer.criterion, Run)
            and clues.backend == "cpu"
            and heap.shortfall(explorer.bench, program) <= 1
        ):
            # Where the time goes on mapping temporaries, their size foretells a barrier's gain, and has no noise.
            by_size = replace(explorer, criterion=Memory(floor=float("inf")), evidence=Evidence())
            singles = sorted(by_size.explore(islice(barriers(), _MOST_SCREENED)), key=lambda each: each.left)
            yield from explorer.explore(each.baseline for each in reversed([*singles[:1], *by_size.combine(singles)]))
            if self._has_cure():
                return
        kinds = (kind() for kind in EDITS if explorer.criterion.name in kind.cures)
        yield from explorer.explore(in_turn(self._editable(kind.candidates(program, clues)) for kind in kinds))
        if not self._has_cure():
            yield from explorer.explore(islice(barriers(), _MOST_BARRIERS))
        if not self._has_cure():
            yield from explorer.combine(each for each in explorer.evidence if self.offer(each.baseline))

    def _editable(self, candidates: Iterable[Baseline]) -> Iterator[Baseline]:
        """An option that cannot go on the jit is measured all the same, as it can go in XLA_FLAGS."""
        return (each for each in candidates if self.offer(each) or isinstance(each, Option))

    def _has_cure(self) -> bool:
        if self.explorer.criterion.is_grave:
            return self.has_cure_in_the_function
        cures = (each for each in self.explorer.evidence if each.share_of(self.explorer.seen) >= policy.CURES)
        return any(self.offer(each.baseline) for each in cures)

    @property
    def has_cure_in_the_function(self) -> bool:
        """Returns whether an edit other than an option removes most of the symptom."""
        cures = (each for each in self.explorer.evidence if each.share_of(self.explorer.seen) >= policy.CURES)
        return any(self.offer(each.baseline) and not isinstance(each.baseline, Option) for each in cures)

    def best_first(self, most_left: float, others: Iterable[tuple[float, Offer]] = ()) -> Iterator[Offer]:
        """Yields first the plainest of those that are about as good as the best, and then the same of the rest.

        `others` are offers that were measured apart from the evidence, each with the share of the cost that it leaves.
        """
        usable = (each for each in self.explorer.evidence if each.left <= most_left)
        rest = [(each.left, offer) for each in usable if (offer := self.offer(each.baseline))]
        rest += (each for each in others if each[0] <= most_left)
        while rest:
            bar = _AS_GOOD * min(left for left, _ in rest)
            best = min(
                (each for each in rest if each[0] <= bar),
                key=lambda each: (list(EDITS).index(type(each[1].baseline)), each[1].patch.added_lines, each[0]),
            )
            rest.remove(best)
            yield best[1]

    def outcomes(self) -> dict[str, str]:
        """Returns in words what came of each edit."""
        found = {
            baseline.phrase: f"no edit: {why}"
            for baseline, why in self.refusals.items()
            if not isinstance(baseline, Option)
        }
        for result in self.explorer.evidence:
            if offer := self._offers.get(result.baseline):
                found[offer.how] = self.effect(result)
            elif isinstance(result.baseline, Option):
                found[result.baseline.phrase] = self.effect(result)
        return found

    def effect(self, result: Result) -> str:
        if not result.is_usable:
            return f"it fails ({result.failure})" if result.failure else "it gives other values"
        if self.explorer.criterion.is_grave:
            return "the fault goes" if result.left < 1 else "the fault stays"
        return f"{1 / result.left:.2f}x"
