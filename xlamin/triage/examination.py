"""Holds what triage knows of one captured program, and turns what is seen in it into findings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from xlamin import policy
from xlamin.baselines.base import Baseline, Clues
from xlamin.capture.recording import Function, Variant
from xlamin.explore.evidence import Result
from xlamin.measure.bench import Bench
from xlamin.measure.first_run import FirstRun
from xlamin.measure.probe import Probe
from xlamin.program.comparison import Setup
from xlamin.program.edit import suspect_of
from xlamin.program.graph import Program, Source
from xlamin.symptoms import Compile, Run
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import Effort, Gap, Holds, Rejected, Seen, Unsure, Verdict
from xlamin.triage.findings import Fault, Finding

_CALLS_IN_A_TRIAL = 5


@dataclass
class Notes:
    """Collects what there is to say of a program, other than findings."""

    ratios: dict[str, dict[str, float]] = field(default_factory=dict)  # by symptom and baseline
    ruled_out: list[str] = field(default_factory=list)
    leads: list[str] = field(default_factory=list)  # measured facts with no verdict
    missed: list[str] = field(default_factory=list)  # why "no fault was found" cannot be said
    unsure: dict[str, list[str]] = field(default_factory=dict)  # by symptom; missed unless that one is found
    _failures: dict[tuple[str, str], str | None] = field(default_factory=dict)  # None once one of the kind has run

    def add(self, criterion: Criterion[Any], baseline: Baseline, verdict: Verdict[Any]) -> None:
        kind, words = (
            (criterion.name, baseline.name),
            f"{criterion.name} {baseline.phrase}: {getattr(verdict, 'why', '')}",
        )
        if verdict.seen and verdict.seen.ratio:
            ratios = self.ratios.setdefault(criterion.name, {})
            ratios[baseline.spec] = max(verdict.seen.ratio, ratios.get(baseline.spec, 0))
        if isinstance(verdict, Unsure) and verdict.seen is None:
            self._failures.setdefault(kind, words)
            return
        self._failures[kind] = None
        if isinstance(verdict, Unsure):
            self.unsure.setdefault(criterion.name, []).append(words)
        elif isinstance(verdict, Rejected):
            self.ruled_out.append(words)

    def settle(self, symptom: str) -> None:
        """Forgets the doubts about a symptom that has been found after all."""
        self.unsure.pop(symptom, None)
        self._failures = {kind: words for kind, words in self._failures.items() if kind[0] != symptom}

    @property
    def all_missed(self) -> list[str]:
        unsure = (words for each in self.unsure.values() for words in each)
        return [*self.missed, *dict.fromkeys(unsure), *filter(None, self._failures.values())]


@dataclass
class Examination:
    bench: Bench
    program: Program
    baseline: Baseline | None = None  # the one that the user named
    function: Function = field(default_factory=lambda: Function("f", None))
    variant: Variant = field(default_factory=lambda: Variant("", Setup(), 0))
    error_share: float = 1.0
    run: FirstRun = field(default_factory=FirstRun)
    notes: Notes = field(default_factory=Notes)
    share_of_trips: float = 1.0  # that the program's loops make, beside those of the user's call
    cure: Baseline | None = None  # the first barrier that has won for a cost
    is_explained: bool = False  # a finding that is the user's to fix accounts for much of its cost

    @property
    def call_seconds(self) -> float:
        """Returns the time of the user's own call, with all its trips and its host callbacks."""
        if self.share_of_trips < 1 or self.function.callbacks:
            return max(self.run.seconds, self.variant.call_seconds)
        return self.run.seconds

    @property
    def trial_seconds(self) -> float:
        """Returns about what it takes to compile and to time another form of the program."""
        return self.run.compilation.seconds + _CALLS_IN_A_TRIAL * self.run.seconds

    @property
    def seconds_at_stake(self) -> float:
        """Returns the time that its calls would take in real use."""
        return self.run.seconds * max(self.variant.calls, policy.TYPICAL_CALLS)

    @cached_property
    def suspect(self) -> Program:
        return suspect_of(self.program)

    @cached_property
    def probe(self) -> Probe:
        return Probe(self.bench, self.program)

    def of(self, program: Program) -> "Examination":
        """Returns the examination of another form of the program, which shares these notes."""
        return replace(self, program=program)

    def candidates(self, kinds: Iterable[Baseline], clues: Clues | None = None) -> Iterator[Iterator[Baseline]]:
        """Yields the candidates of each of these kinds that apply, or else those of the kind that the user named."""
        for kind in [self.baseline] if self.baseline else kinds:
            yield filter(self._applies, kind.candidates(self.program, clues or Clues(backend=self.bench.setup.backend)))

    def _applies(self, baseline: Baseline) -> bool:
        comparison = baseline.apply(self.program)
        if comparison and self.bench.setup.target and comparison.way not in ("jit", "elsewhere", "none"):
            if self.baseline:
                self.notes.missed.append(f"the baseline {baseline.name} must be run, and a target is only compiled for")
            return False
        return comparison is not None

    def check(self, criterion: Criterion[Any], baseline: Baseline, part: Program | None = None) -> Verdict[Any]:
        """Judges the program, or a part of it, against the baseline. A verdict on the whole program is noted."""
        if (comparison := baseline.apply(part or self.program)) is None:
            return Rejected("both sides would be the same")
        verdict = replace(criterion, error_share=self.error_share).check(
            self.bench, self.bench.lift(comparison), Effort.QUICK
        )
        if part is None or not isinstance(verdict, Holds | Rejected):
            self.notes.add(criterion, baseline, verdict)
        return verdict

    def users_finding(self, kind: str, summary: str, cause: str, fix: str, source: Source | None) -> Finding:
        """Returns a grave finding whose cause is in the user's own code."""
        return Finding(
            kind, self.function, source or self.function.source, summary, cause=cause, fix=fix, is_grave=True
        )

    def finding(
        self,
        criterion: Criterion[Any],
        baseline: Baseline,
        seen: Seen,
        source: Source | None = None,
        *,
        part: Program | None = None,
        whole: Seen | None = None,
        evidence: Iterable[Result] = (),
    ) -> Finding:
        """Returns a finding that can be reduced. With `part`, `seen` is of that part and `whole` of the program."""
        function, variant, is_run = self.function, self.variant, isinstance(criterion, Run)
        fault = Fault(
            criterion.name,
            baseline.spec,
            function.name if function.is_named_in_source else "f",
            variant.setup,
            variant.ops,
            self.program,
            part or self.program,
            seen,
            whole or seen,
            criterion.argument,
            baseline.at,
            self.run.kernels if is_run else [],
            list(evidence),
        )
        summary = criterion.describe(seen, baseline)
        gap = seen.gap if isinstance(seen, Gap) and isinstance(criterion, Run | Compile) else 0.0
        callbacks = function.callback_seconds / max(1, function.calls)
        if is_run and isinstance(whole := whole or seen, Gap) and whole.ratio and self.share_of_trips < 1:
            gap = max(0.0, self.call_seconds - callbacks) * (1 - 1 / whole.ratio)
            summary += ", with its loops shortened"
        elif is_run and isinstance(whole, Gap) and whole.ratio:
            gap = whole.gap
        return Finding(
            criterion.name,
            function,
            source or function.source,
            f"has a part that {summary}" if part else summary,
            seconds_lost=gap * (max(variant.calls, 1) if is_run else 1),
            weight=gap * (max(variant.calls, policy.TYPICAL_CALLS) if is_run else 1),
            measured=fault,
            variant=variant,
            is_grave=criterion.is_grave,
            is_slight=bool(is_run and callbacks and gap < policy.HOT_SHARE * self.call_seconds),
            share_of_trips=self.share_of_trips,
        )
