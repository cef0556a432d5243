"""Which few edits are worth a run of the user's script. They are measured on the Program, where a try takes seconds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from xlamin.baselines.base import Baseline, Clues
from xlamin.fix import places
from xlamin.fix.document import NoEdit
from xlamin.fix.edits import EDITS
from xlamin.fix.edits.base import Suspect
from xlamin.fix.patch import Edit, Patch
from xlamin.measure import heap
from xlamin.measure.buffers import footprint
from xlamin.symptoms.cures import CURES, Cures
from xlamin.symptoms.gap import Gap
from xlamin.worker.client import WorkerFailure

_MOST_OF_A_KIND = 4
_MOST_PLACES, _MOST_SCREENED_PLACES = 12, 24  # screening takes only a compilation
_MOST_PARTS = 5
_WORTH_A_PART = 0.9  # of the cost, what a further part may leave
_NOTHING_LEFT = 0.03  # of the cost: a further try would take longer than it could save
_AS_GOOD = 1.25  # times the cost that the best edit leaves


class Candidate(NamedTuple):
    baseline: Baseline
    edits: tuple[Edit, ...]


class Measured(NamedTuple):
    candidate: Candidate
    left: float  # the share of the cost that remains: 0 or 1 for a symptom that has no size


@dataclass
class Chooser:
    """Results gather in `measured`, so that running out of time loses only what was not yet tried."""

    suspect: Suspect
    complaint: str
    measured: list[Measured] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # why not, by description
    _tried: set[Baseline] = field(default_factory=set)

    def candidate(self, baseline: Baseline) -> Candidate | None:
        try:
            if type(baseline) not in EDITS:
                return None
            return self._checked(Candidate(baseline, tuple(EDITS[type(baseline)](baseline, self.suspect))))
        except NoEdit as why:
            self.refused[baseline.phrase] = f"no edit: {why}"
            return None

    def patch(self, candidate: Candidate) -> Patch:
        return Patch.of(candidate.edits, self.suspect.sources.folder, self.complaint)

    def _checked(self, candidate: Candidate) -> Candidate:
        self.patch(candidate)
        return candidate

    def try_the_table(self, cures: Cures, known: Baseline | None, clues: Clues) -> None:
        """`known` is the baseline that triage found the symptom against."""
        kinds = [kind() for kind in EDITS if kind.name in cures.criterion.cures]
        offered = (filter(None, map(self.candidate, kind.candidates(self.suspect.program, clues))) for kind in kinds)
        turns = chain.from_iterable(zip_longest(*(islice(each, _MOST_OF_A_KIND) for each in offered)))
        first = self.candidate(known) if known else None
        self._measure(cures, filter(None, chain([first], turns)))

    def try_further(self, cures: Cures, clues: Clues) -> None:
        """Barriers at each statement, and several edits together."""
        barriers = (Candidate(baseline, (edit,)) for baseline, edit in places.barriers(self.suspect, clues.kernels))
        distinct = self._distinct(barriers)
        if clues.kernels and (scratch := _scratch_share(cures)):
            known = [each.candidate for each in self.measured if each.candidate.baseline.at]
            screened = [Measured(each, scratch(each)) for each in [*known, *islice(distinct, _MOST_SCREENED_PLACES)]]
            self._measure(cures, (each.candidate for each in self._together(screened, scratch)))
        if not self.is_cured(cures):
            self._measure(cures, islice(distinct, _MOST_PLACES))
        if not self.is_cured(cures):
            for kind in EDITS:
                own = [each for each in self.measured if type(each.candidate.baseline) is kind]
                for _ in self._together(own, lambda candidate: self._left(cures, candidate)):
                    pass

    def is_cured(self, cures: Cures) -> bool:
        """Whether some edit removes most of the gap that was seen."""
        return any(each.left <= 1 - CURES * _gap_share(cures) for each in self.measured)

    def best_first(self, most_left: float) -> list[Candidate]:
        """First the smallest of those that are about as good as the best, and then the same of the rest."""
        rest, chosen = [each for each in self.measured if each.left <= most_left], []
        while rest:
            bar = _AS_GOOD * min(each.left for each in rest)
            best = min((each for each in rest if each.left <= bar), key=self._size)
            chosen.append(best.candidate)
            rest.remove(best)
        return chosen

    def _size(self, measured: Measured) -> tuple[int, int, float]:
        candidate = measured.candidate
        return self.patch(candidate).added_lines, list(EDITS).index(type(candidate.baseline)), measured.left

    def _distinct(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        seen = set(self._tried)
        for candidate in candidates:
            if candidate.baseline not in seen:
                seen.add(candidate.baseline)
                with suppress(NoEdit):
                    yield self._checked(candidate)

    def _measure(self, cures: Cures, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            if candidate.baseline not in self._tried and self._left(cures, candidate) <= _NOTHING_LEFT:
                return

    def _left(self, cures: Cures, candidate: Candidate) -> float:
        self._tried.add(candidate.baseline)
        if (share := cures.once(candidate.baseline)) is None:
            self.refused[described(candidate)] = "it does not apply, fails, or gives other values"
            return 1.0
        self.measured.append(Measured(candidate, max(0.0, 1 - share * _gap_share(cures))))
        return self.measured[-1].left

    def _together(self, singles: Sequence[Measured], left: Callable[[Candidate], float]) -> Iterator[Measured]:
        """The best one, and then that with each further part that helps."""
        helpful = sorted((each for each in singles if each.left < _WORTH_A_PART), key=lambda each: each.left)
        if not helpful:
            return
        yield (best := helpful[0])
        for other in helpful[1 : 2 * _MOST_PARTS]:
            both = self._joined(best.candidate, other.candidate)
            if both and len(both.edits) <= _MOST_PARTS and (rest := left(both)) < _WORTH_A_PART * best.left:
                yield (best := Measured(both, rest))

    def _joined(self, first: Candidate, second: Candidate) -> Candidate | None:
        baseline = first.baseline.joined(second.baseline) if type(first.baseline) is type(second.baseline) else None
        if baseline is None or baseline == first.baseline:
            return None
        if {edit.node for edit in first.edits} & {edit.node for edit in second.edits}:
            return self.candidate(baseline)
        return Candidate(baseline, first.edits + second.edits)


def described(candidate: Candidate) -> str:
    lines = dict.fromkeys(edit.document.name_of(edit.node) for edit in candidate.edits)
    return f"{candidate.baseline.phrase} at {', '.join(lines)}"


def _gap_share(cures: Cures) -> float:
    return cures.seen.gap / cures.seen.slow if isinstance(cures.seen, Gap) else 1.0


def _scratch_share(cures: Cures) -> Callable[[Candidate], float] | None:
    """Where the time goes on mapping temporaries, their size foretells an edit's gain, and is free of noise."""
    with cures.lab.trial(cures.repro) as trial:
        if not heap.maps_afresh(trial):
            return None
        whole = footprint(trial, "slow").scratch

    def share(candidate: Candidate) -> float:
        with suppress(WorkerFailure), cures.lab.trial(cures.repro) as trial:
            if candidate.baseline.add_to(trial, "cured"):
                return footprint(trial, "cured").scratch / whole
        return 1.0

    return share
