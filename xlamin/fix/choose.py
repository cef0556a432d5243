"""Chooses the few edits that are worth verifying, from the evidence and from what the explorer adds to it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from math import inf
from typing import NamedTuple

from xlamin import baselines, policy
from xlamin.baselines.base import Baseline
from xlamin.explore.cures import Cures
from xlamin.explore.evidence import Evidence, Result
from xlamin.fix.document import NoEdit
from xlamin.fix.edits import EDITS
from xlamin.fix.edits.base import Suspect
from xlamin.fix.patch import Edit, Patch

_AS_GOOD = 1.25  # times the cost that the best edit leaves


class Offer(NamedTuple):
    """Holds a patch that is yet to be verified."""

    baseline: Baseline
    edits: tuple[Edit, ...]
    patch: Patch  # whose comment still lacks the gain

    @classmethod
    def of(cls, baseline: Baseline, suspect: Suspect) -> "Offer":
        """Raises NoEdit if the baseline cannot be written into the user's source."""
        edits = tuple(EDITS[baseline.name](baseline, suspect))
        return cls(baseline, edits, Patch.of(edits, suspect.sources.folder, ""))

    @property
    def how(self) -> str:
        """Returns the words that follow the function's name."""
        lines = dict.fromkeys(edit.document.name_of(edit.node) for edit in self.edits)
        return f"{self.baseline.phrase} at {', '.join(lines)}"


Ranked = tuple[float, Offer]  # with the share of the cost that it leaves


@dataclass
class Chooser:
    """Searches for baselines that cure a fault and can be written as edits, and ranks them.

    Results gather in the evidence, so running out of time loses only what was not yet tried.
    """

    suspect: Suspect
    cures: Cures
    allows_unsafe: bool = False
    refusals: dict[Baseline, str] = field(default_factory=dict)  # why each of these has no edit
    _offers: dict[Baseline, Offer] = field(default_factory=dict)

    @property
    def evidence(self) -> Evidence:
        return self.cures.original.evidence

    def offer(self, baseline: Baseline) -> Offer | None:
        if baseline.name in EDITS and baseline not in self._offers and baseline not in self.refusals:
            try:
                self._offers[baseline] = Offer.of(baseline, self.suspect)
            except NoEdit as why:
                self.refusals[baseline] = str(why)
        return self._offers.get(baseline)

    def search(self) -> None:
        """Explores ever wider, until an edit removes most of the symptom."""
        cures = self.cures
        kinds = [kind for kind in map(baselines.find, EDITS) if cures.fault.symptom in kind.cures]
        known = sorted(self.evidence, key=lambda each: each.left)
        for result in chain(
            known, cures.by_size(self.offer), cures.search(kinds, inf, self._is_wanted, self._is_final)
        ):
            if self._is_clear_cure(result) and self._is_final(result.baseline):
                return

    def _is_clear_cure(self, result: Result) -> bool:
        return self.cures.share(result) >= policy.CURES and result.left < 1 / policy.CLEAR_RATIO

    def _is_wanted(self, baseline: Baseline) -> bool:
        """Returns whether to measure the baseline.

        An option that cannot go on the jit is measured all the same, as it can go in XLA_FLAGS.
        """
        return bool(self._is_allowed(baseline) or baseline.flags)

    def _is_allowed(self, baseline: Baseline) -> bool:
        return (self.allows_unsafe or not baseline.assumption) and bool(self.offer(baseline))

    def _is_final(self, baseline: Baseline) -> bool:
        """Returns whether a cure by this baseline ends the search.

        For a grave fault an edit at its line is worth more than an option, so an option does not.
        """
        return self._is_allowed(baseline) and not (self.cures.fault.criterion.is_grave and baseline.flags)

    @property
    def has_cure_in_the_function(self) -> bool:
        """Returns whether an edit other than an option removes most of the symptom."""
        cures = (each.baseline for each in self.evidence if self._is_clear_cure(each))
        return any(self._is_allowed(each) and not each.flags for each in cures)

    def best_first(self, most_left: float, others: Iterable[Ranked] = ()) -> Iterator[Ranked]:
        """Yields first the plainest of those that are about as good as the best, and then the same of the rest.

        `others` are offers that were measured apart from the evidence.
        """
        usable = (each for each in self.evidence if each.left <= most_left)
        rest = [(each.left, offer) for each in usable if (offer := self.offer(each.baseline))]
        rest += (each for each in others if each[0] <= most_left)
        while rest:
            bar = _AS_GOOD * min(left for left, _ in rest)
            best = min(
                (each for each in rest if each[0] <= bar),
                key=lambda each: (*_plainness(each[1]), each[0]),
            )
            rest.remove(best)
            yield best

    def outcomes(self) -> dict[str, str]:
        """Returns in words what came of each edit."""
        found = {baseline.phrase: f"no edit: {why}" for baseline, why in self.refusals.items() if not baseline.flags}
        for result in self.evidence:
            if offer := self._offers.get(result.baseline):
                found[offer.how] = self.effect(result)
            elif result.baseline.flags:
                found[result.baseline.phrase] = self.effect(result)
        return found

    def effect(self, result: Result) -> str:
        if not result.is_usable:
            return f"it fails ({result.failure})" if result.failure else "it gives other values"
        if self.cures.fault.criterion.is_grave:
            return "the fault goes" if result.left < 1 else "the fault stays"
        return f"{1 / result.left:.2f}x"


def _plainness(offer: Offer) -> tuple[bool, int, int]:
    """Ranks a safe edit first, then by the table of edits, then by how many expressions it changes."""
    return bool(offer.baseline.assumption), list(EDITS).index(offer.baseline.name), len(offer.edits)
