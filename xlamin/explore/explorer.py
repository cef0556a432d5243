"""Measures the other forms of one program. It compiles a batch of them on all cores, and then measures each alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import msgspec

from xlamin import policy
from xlamin.baselines.base import Baseline, Choice
from xlamin.baselines.option import Option
from xlamin.explore.evidence import Evidence, Result
from xlamin.explore.notes import errors_noted
from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench, Trial
from xlamin.measure.cores import usable_cores
from xlamin.program.graph import Program
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.verdict import Gap, Holds, Rejected, Seen, Unsure, Verdict
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import compiler

_BATCH = min(4, usable_cores())  # what is built after a winner is wasted
_WORTH_A_PART = 0.9  # of the cost, what a further part of a combination may leave
_MOST_PARTS = 5


@dataclass
class Explorer:
    """Measures baselines against the suspect of `repro`. `seen` is the symptom as far as it is known."""

    bench: Bench
    criterion: Criterion[Any]
    repro: Repro
    seen: Seen
    evidence: Evidence = field(default_factory=Evidence)
    unexamined: list[str] = field(default_factory=list)  # the candidates on which xlamin itself failed
    _tried: dict[Choice, Baseline] = field(default_factory=dict)  # a stored choice lacks what the tracer has made

    @classmethod
    def for_cures(
        cls, bench: Bench, criterion: Criterion[Any], repro: Repro, seen: Seen, known: Iterable[Result] = ()
    ) -> "Explorer":
        """Returns an explorer that asks of each baseline whether it removes a good part of a known symptom."""
        return cls(bench, criterion.for_cures(seen), repro, seen, Evidence(known))

    @property
    def program(self) -> Program:
        assert self.repro.comparison
        return self.repro.comparison.program

    def explore(self, candidates: Iterable[Baseline]) -> Iterator[Result]:
        """Yields the result of each candidate, and measures only what the evidence lacks. Stop reading to stop it."""
        pending = iter(candidates)
        for first in pending:
            batch = [first] if self.evidence.of(first) else [first, *islice(pending, _BATCH - 1)]
            start = self.bench.budget.spent
            self._build([each for each in batch if not self.evidence.of(each)])
            for baseline in batch:
                self._tried[baseline.choice] = baseline
                if not (result := self.evidence.of(baseline)):
                    result = self._measured(baseline)
                    result = msgspec.structs.replace(result, seconds=self.bench.budget.spent - start)
                yield self.evidence.add(result)
                start = self.bench.budget.spent

    def result(self, baseline: Baseline) -> Result:
        return next(self.explore([baseline]))

    def verdict(
        self, result: Result, criterion: GapCriterion, *, measures_again: bool = True, is_backed: bool = False
    ) -> Verdict[Gap]:
        """Judges a result. The best of many may have had luck, so a narrow win is measured again in a fresh process.

        That is spared where it `is_backed` by a measurement of another program, such as a cut.
        """
        criterion = replace(criterion, error_share=self.criterion.error_share, excuses_rounding=True).on(self.bench)
        if (seen := (result := self.evidence.of(result.baseline) or result).seen) is None:
            return Unsure(f"it could not run ({result.failure})") if result.failure else Rejected("it does not apply")
        verdict = criterion.judge(seen, None)
        is_sure = isinstance(verdict, Holds) and (is_backed or result.left < 1 / policy.CLEAR_RATIO)
        is_open = criterion.needs_clock and seen.effort is Effort.QUICK and result.is_usable
        if is_sure or isinstance(verdict, Rejected) or not (is_open and measures_again):
            return verdict
        comparison = self._tried.get(result.choice, result.baseline).apply(self.program)
        assert comparison
        verdict = criterion.check(self.bench, self.bench.lift(comparison), Effort.FRESH)
        self.evidence.add(msgspec.structs.replace(result, seen=verdict.seen or seen))
        return verdict

    def steadied(self, result: Result) -> Result:
        """Measures a timed result twice more, and keeps the middle one of the three in its place."""
        if not self.criterion.needs_clock:
            return result
        again = (self._measured(result.baseline) for _ in range(2))
        return self.evidence.add(sorted([result, *again], key=lambda each: each.left)[1])

    def share(self, baseline: Baseline) -> float | None:
        """Returns the share of the symptom that it removes, or None if it fails or gives other values."""
        result = self.result(baseline)
        return result.share_of(self.seen) if result.is_usable else None

    def combine(self, results: Iterable[Result]) -> Iterator[Result]:
        """Joins the helpful results of each kind, the best first, and yields each combination that helps more."""
        helpful = sorted((each for each in results if each.left < _WORTH_A_PART), key=lambda each: each.left)
        for name in dict.fromkeys(each.baseline.name for each in helpful):
            best, *others = (each for each in helpful if each.baseline.name == name)
            parts = 1
            for other in others[: 2 * _MOST_PARTS]:
                both = best.baseline.joined(other.baseline)
                if both and parts < _MOST_PARTS and (joined := self.result(both)).left < _WORTH_A_PART * best.left:
                    parts += 1
                    yield (best := joined)

    def fewest(self, parts: Sequence[Baseline], is_enough: Callable[[Result], bool]) -> Result | None:
        """Finds by delta debugging options that are enough together, and none of which can go."""

        def suffice(some: Sequence[Baseline]) -> bool:
            return bool(some) and is_enough(self.result(Option.all_of(some)))

        if not suffice(needed := list(parts)):
            return None
        length = len(needed)
        while length > 1:
            length, start = (length + 1) // 2, 0
            while start < len(needed):
                if suffice(rest := needed[:start] + needed[start + length :]):
                    needed = rest
                else:
                    start += length
        return self.result(Option.all_of(needed))

    def _build(self, batch: Sequence[Baseline]) -> None:
        """Compiles a batch of baselines ahead on all cores, where the criterion and the setup allow that.

        A failure here costs only time: each is then built on its own, which shows whose failure it was.
        """
        setup = self.bench.setup
        if len(batch) < 2 or self.criterion.needs_first_compilation or setup.has_used_heap or setup.target:
            return
        with errors_noted([], "building"), suppress(WorkerFailure), self._trial(self.repro) as trial:
            sides = {f"side {number}": baseline for number, baseline in enumerate(batch)}
            added = [side for side, each in sides.items() if each.is_built_ahead and each.add_to(trial, side)]
            trial.build(added, self.criterion.longest_call(self.seen))

    def _measured(self, baseline: Baseline) -> Result:
        with errors_noted(self.unexamined, f"the baseline {baseline.name}"):
            try:
                return Result(baseline.choice, self._compared(baseline))
            except WorkerFailure as failure:
                return Result(baseline.choice, failure=failure.first_line)
        return Result(baseline.choice, failure="an error in xlamin itself")

    @contextmanager
    def _trial(self, repro: Repro) -> Iterator[Trial]:
        with (
            self.bench.waiting(self.criterion.patience(self.seen)),
            self.criterion.trial(self.bench, repro) as trial,
        ):
            trial.reuse &= not self.criterion.needs_first_compilation
            yield trial

    def _compared(self, baseline: Baseline) -> Gap | None:
        if baseline.needs_own_script and (comparison := baseline.apply(self.program)):
            with self._trial(self.bench.lift(comparison)) as trial:
                return self.criterion.compare(trial, "fast", self.seen)
        with self._trial(self.repro) as trial:
            if not baseline.add_to(trial, "other"):
                return None
            needs_timing = self.criterion.needs_clock and not self.criterion.needs_first_compilation
            if needs_timing and baseline.shows_in_hlo and trial.ask(compiler.compiles_as_suspect, "other"):
                return Gap(((1.0, 1.0),))  # XLA has undone it
            return self.criterion.compare(trial, "other", self.seen)
