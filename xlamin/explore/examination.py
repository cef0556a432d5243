"""Holds what is known of one program. It is triage's only way to have anything measured."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from xlamin import policy
from xlamin.baselines.base import Baseline, Clues
from xlamin.capture.recording import Function, Variant
from xlamin.explore.explorer import Explorer
from xlamin.explore.fault import Fault
from xlamin.explore.notes import Notes, errors_noted
from xlamin.explore.record import Record
from xlamin.judge import values
from xlamin.judge.lines import line_of_difference
from xlamin.judge.pair import Pair
from xlamin.measure.bench import Bench
from xlamin.measure.first_run import FirstRun
from xlamin.measure.inside_loops import with_loops_opened
from xlamin.measure.probe import Probe
from xlamin.measure.profile import Kernel
from xlamin.program.comparison import Comparison, Setup
from xlamin.program.edit import suspect_of
from xlamin.program.graph import Program
from xlamin.program.shortening import Shortening
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.verdict import Holds, Rejected, Seen, Unsure, Verdict
from xlamin.worker.client import WorkerFailure

_CALLS_IN_A_TRIAL = 5


@dataclass
class Examination:
    bench: Bench
    program: Program
    baseline: Baseline | None = None  # the one that the user named
    function: Function = field(default_factory=lambda: Function("f", None))
    variant: Variant = field(default_factory=lambda: Variant("", Setup(), 0))
    error_share: float = 1.0
    record: Record | None = None
    run: FirstRun = field(default_factory=FirstRun)
    notes: Notes = field(default_factory=Notes)
    shortening: Shortening = Shortening()  # of the program that is measured, if its call is long
    cures: list[Baseline] = field(default_factory=list)  # that have won for a cost
    is_explained: bool = False  # a finding that is the user's to fix accounts for much of its cost

    @property
    def call_seconds(self) -> float:
        """Returns the time of the user's own call, with all its trips and its host callbacks."""
        if self.shortening.share < 1 or self.function.callbacks:
            return max(self.run.seconds, self.variant.call_seconds)
        return self.run.seconds

    @property
    def trial_seconds(self) -> float:
        """Returns about what it takes to compile and to time another form of the program."""
        return max(self.run.building_seconds, self.run.compilation.seconds) + _CALLS_IN_A_TRIAL * self.run.seconds

    @property
    def has_dear_trials(self) -> bool:
        return self.trial_seconds > policy.DEAR_TRIAL_SECONDS

    @cached_property
    def suspect(self) -> Program:
        return suspect_of(self.program)

    @cached_property
    def probe(self) -> Probe:
        return Probe(self.bench, self.program)

    @cached_property
    def inner_kernels(self) -> list[Kernel]:
        """Returns its kernels with those within each small loop, which may take another compilation."""
        return with_loops_opened(self.bench, self.suspect, self.run.kernels, self.run.seconds)

    def of(self, program: Program) -> "Examination":
        """Returns the examination of another form of the program, which shares these notes."""
        return replace(self, program=program)

    def candidates(self, kinds: Iterable[Baseline], clues: Clues | None = None) -> list[Iterator[Baseline]]:
        """Returns the candidates of each of these kinds that apply, or else those of the kind that the user named."""
        clues = clues or Clues(backend=self.bench.setup.backend)
        return [self._candidates(kind, clues) for kind in ([self.baseline] if self.baseline else kinds)]

    def _candidates(self, kind: Baseline, clues: Clues) -> Iterator[Baseline]:
        with errors_noted(self.notes.missed, f"the search for the baseline {kind.name}"):
            yield from filter(self._applies, kind.candidates(self.program, clues))

    def _applies(self, baseline: Baseline) -> bool:
        with errors_noted(self.notes.missed, f"the baseline {baseline.name}"):
            comparison = baseline.apply(self.program)
            if not (comparison and self.bench.setup.target) or comparison.way in ("jit", "elsewhere", "none"):
                return comparison is not None
            if self.baseline:
                self.notes.missed.append(f"the baseline {baseline.name} must be run, and a target is only compiled for")
        return False

    def explorer(self, criterion: GapCriterion) -> Explorer:
        """Returns an explorer of the program's cost, which knows what an earlier command has measured."""
        known = criterion.known(self.run)
        explorer = self.explorer_of(replace(criterion, error_share=self.error_share, excuses_rounding=True), known)
        if self.record:
            explorer.evidence = self.record.evidence(self.suspect, self.bench.setup, criterion.name, known.slow)
        return explorer

    def explorer_of(self, criterion: Criterion[Any], seen: Seen) -> Explorer:
        repro = self.bench.lift(Comparison(self.suspect, "none"))
        return Explorer(self.bench, criterion, repro, seen, unexamined=self.notes.missed)

    def difference_from(self, baseline: Baseline) -> str | None:
        """Returns words for where the baseline's values differ, if both sides run. A crash is for its own symptom."""
        if comparison := baseline.apply(self.program):
            with suppress(WorkerFailure, values.MostlyNaN):
                if seen := values.disagreement(self.bench, pair := Pair(comparison), within_tolerance=True):
                    line = line_of_difference(*pair.programs, seen.output)
                    return f"{seen.words()}." + (f" It comes from {line}." if line else "")
        return None

    def verdict(self, criterion: Criterion[Any], baseline: Baseline, part: Program | None = None) -> Verdict[Any]:
        """Judges the program, or a part of it, against the baseline."""
        with errors_noted(self.notes.missed, f"the baseline {baseline.name}"):
            if (comparison := baseline.apply(part or self.program)) is None:
                return Rejected("both sides would be the same")
            shared = replace(criterion, error_share=self.error_share)
            return shared.check(self.bench, self.bench.lift(comparison), Effort.QUICK)
        return Unsure("it could not be judged")

    def check(self, criterion: Criterion[Any], baseline: Baseline, part: Program | None = None) -> Verdict[Any]:
        """Judges as `verdict` does, and notes a verdict on the whole program and any that is unsure."""
        verdict = self.verdict(criterion, baseline, part)
        if part is None or not isinstance(verdict, Holds | Rejected):
            self.notes.add(criterion, baseline, verdict)
        return verdict

    def fault(self, criterion: Criterion[Any], baseline: Baseline, seen: Seen, start: Program | None = None) -> Fault:
        """Returns the fault that was seen in the program, or else in this part of it."""
        return Fault(
            criterion.name,
            baseline.spec,
            self.function.name,
            self.variant.setup,
            self.variant.ops,
            self.program,
            start or self.program,
            seen,
            criterion.seen() if start else seen,
            criterion.argument,
            baseline.at,
            self.run.kernels if criterion.is_paid_in_each_call else [],
        )
