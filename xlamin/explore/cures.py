"""Seeks the baselines that remove a known fault from the user's function, for `fix`, `reduce` and `explain` alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from xlamin import baselines, policy
from xlamin.baselines.barrier import Barrier
from xlamin.baselines.base import Baseline, Clues
from xlamin.baselines.rewritten import Rewritten
from xlamin.explore.evidence import Evidence, Result
from xlamin.explore.explorer import Explorer
from xlamin.explore.fault import Fault
from xlamin.explore.screening import screened
from xlamin.measure import heap
from xlamin.measure.bench import Bench
from xlamin.measure.first_run import first_run
from xlamin.program.comparison import Comparison
from xlamin.program.edit import suspect_of
from xlamin.program.graph import Program
from xlamin.symptoms.memory import Memory
from xlamin.symptoms.verdict import Seen

_MOST_OF_A_KIND, _MOST_SIZED = 16, 24  # reading a size takes only a compilation
_MOST_WIDENED = 3


@dataclass
class Cures:
    """Measures baselines against one fault, on its cut and on the whole function.

    Results on the whole function gather in `original.evidence`, so running out of time loses none.
    """

    bench: Bench
    fault: Fault[Any]

    @cached_property
    def original(self) -> Explorer:
        return self._explorer(self.fault.original, self.fault.in_original, self.fault.evidence)

    @cached_property
    def start(self) -> Explorer:
        return self._explorer(self.fault.start, self.fault.seen) if self.fault.is_cut else self.original

    def _explorer(self, program: Program, seen: Seen, known: Iterable[Result] = ()) -> Explorer:
        criterion = self.fault.criterion
        with_baseline = self.fault.other_way.apply(program) if criterion.is_grave else None
        repro = self.bench.lift(with_baseline or Comparison(suspect_of(program), "none"))
        return Explorer.for_cures(self.bench, criterion, repro, seen, known)

    def share(self, result: Result) -> float:
        """Returns the share of the function's symptom that a result on the whole of it removes."""
        return result.share_of(self.fault.in_original)

    def search(
        self,
        kinds: Sequence[Baseline],
        seconds: float,
        is_wanted: Callable[[Baseline], object] = bool,
        is_final: Callable[[Baseline], object] = bool,
    ) -> Iterator[Result]:
        """Yields results on the whole function: the known ones, those that cure its cut, and then any.

        It tries only what `is_wanted`, and further forms for some seconds, until a cure `is_final`.
        """

        def is_enough(result: Result) -> bool:
            return self.share(result) >= policy.CURES and bool(is_final(result.baseline))

        def candidates(program: Program, clues: Clues) -> list[Iterator[Baseline]]:
            return [filter(is_wanted, kind.candidates(suspect_of(program), clues)) for kind in kinds]

        fault = self.fault
        yield from sorted(self.original.evidence, key=lambda each: each.left)
        if fault.is_cut:
            on_cut = screened(self.start, candidates(fault.start, self._clues_of_cut()), seconds, self._cures_cut)
            widened = (each.baseline.widened(fault.original) for each in on_cut if self._cures_cut(each, policy.HELPS))
            yield from map(self.original.result, islice(filter(is_wanted, widened), _MOST_WIDENED))
        is_open = not any(map(is_enough, self.original.evidence))
        each_kind = candidates(fault.original, self._clues)
        yield from screened(self.original, each_kind, seconds if is_open else 0, is_enough, _MOST_OF_A_KIND)

    def _cures_cut(self, result: Result, share: float = policy.CURES) -> bool:
        return result.share_of(self.fault.seen) >= share

    @property
    def _clues(self) -> Clues:
        fault = self.fault
        return Clues(fault.kernels, fault.setup.backend, line=fault.source if fault.criterion.is_grave else None)

    def _clues_of_cut(self) -> Clues:
        kernels = first_run(self.bench, suspect_of(self.fault.start)).kernels if self.fault.kernels else []
        return replace(self._clues, kernels=kernels)

    def by_size(self, is_wanted: Callable[[Baseline], object]) -> Iterator[Result]:
        """Yields the timed results of the barriers that shrink the temporaries most, if those are mapped in each call.

        Where the time goes on mapping temporaries, their size foretells a barrier's gain, and has no noise.
        """
        fault, original = self.fault, self.original
        is_timed_here = fault.criterion.is_paid_in_each_call and fault.setup.backend == "cpu"
        if fault.is_cut or not is_timed_here or heap.shortfall(self.bench, original.program) > 1:
            return
        sizes = replace(original, criterion=Memory(floor=float("inf")), evidence=Evidence())
        barriers = filter(is_wanted, Barrier().candidates(original.program, self._clues))
        singles = sorted(sizes.explore(islice(barriers, _MOST_SIZED)), key=lambda each: each.left)
        yield from original.explore(each.baseline for each in reversed([*singles[:1], *sizes.combine(singles)]))

    def as_traced(self, comparison: Comparison) -> Result:
        """Measures the function against a form of it that only the tracer can make."""
        explorer = self._explorer(comparison.program, self.fault.in_original)
        return explorer.result(Rewritten(other=comparison.other))

    @property
    def kinds(self) -> list[Baseline]:
        return baselines.curing(self.fault.symptom)
