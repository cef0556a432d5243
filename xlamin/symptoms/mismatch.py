"""Decides whether the suspect gives other values than the baseline, and float64 sides with the baseline."""

from dataclasses import dataclass
from typing import Self

import msgspec
from msgspec.structs import replace

from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.arbiter import Arbiter
from xlamin.measure.bench import DIFFERING_BY_ROUNDING, Bench, Trial
from xlamin.program.graph import CONTROL_FLOW, Program, producers
from xlamin.program.sharding.ops import device_count
from xlamin.program.sharding.replication import is_well_defined
from xlamin.program.tolerance import tolerances
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.difference import Difference
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Gap, Holds, Rejected, Unsure, Verdict
from xlamin.worker.runner import arbiter, compare, watched

_PROCESSES = 3


@dataclass(frozen=True)
class Mismatch(Criterion[Difference]):
    is_searching: bool = False
    # A fused multiply-add can make a NaN in many a small program, and the search must not drift to such a one.
    counts_non_finite: bool = True
    may_be_fragile: bool = True
    may_be_slight: bool = True  # a large error must not shrink to a slight one either
    is_against_numpy: bool = False  # the baseline runs op by op, and NumPy is to do its simple ops

    name = "mismatch"
    seen = Difference
    is_grave = True
    needs_device = True
    search_word = "wrong"

    def keeping(self, original: Difference) -> Self:
        is_only_non_finite = original.non_finite == original.wrong
        return type(self)(
            is_searching=True,
            counts_non_finite=is_only_non_finite,
            may_be_fragile=original.is_fragile,
            may_be_slight=original.is_slight,
        )

    def observe(self, bench: Bench, repro: Repro, effort: Effort) -> Difference:
        with self.trial(bench, repro, effort) as trial:
            seen = self._arbitrated(trial, is_thorough=not self.is_searching or effort is not Effort.QUICK)
        if effort is not Effort.FINAL or not seen.wrong:
            return seen
        for _ in range(_PROCESSES - 1):
            with self.trial(bench, repro, effort) as trial:
                if not _as_the_script_judges(trial).wrong:
                    return replace(seen, wrong=0, undecided=seen.wrong, processes=seen.processes + 1)
            seen = replace(seen, processes=seen.processes + 1)
        return seen

    def _arbitrated(self, trial: Trial, is_thorough: bool) -> Difference:
        """Judges the differences over 1% first. Among the many slight ones, a few large ones could be excused."""
        if (comparison := trial.repro.comparison) is None:
            return _as_the_script_judges(trial)
        judge, program = Arbiter.of(trial.bench, comparison), comparison.program
        if self.is_against_numpy or (not is_thorough and _numpy_can_stand_in(trial)):
            trial.ask(watched.use_numpy_for, "fast", judge.narrow)
        is_tight = self.may_be_slight and trial.tighten()
        if not trial.agreement().differing:
            return Difference()
        levels = [[], tolerances(program, trial.bench.setup.backend)] if is_tight else [[]]
        found = judge.arbitrate(trial, levels, counts_non_finite=self.counts_non_finite, is_thorough=is_thorough)
        seen, slight = (msgspec.convert(found[level], Difference) for level in (0, -1))
        has_large = seen.wrong or seen.undecided or seen.lost or seen.lost_under_jit
        if (slight.wrong or slight.undecided) and not has_large:
            seen = replace(slight, is_slight=True)
        seen = _with_output_named(seen, program)
        if seen.wrong and not is_well_defined(program):  # either result may be a right one
            return replace(seen, wrong=0, undecided=seen.wrong)
        return seen

    def judge(self, seen: Difference, best: Difference | None) -> Verdict[Difference]:
        if seen.is_fragile and not self.may_be_fragile:
            return Rejected("it is at the edge of NaN or infinity without jit too", seen, is_absent=False)
        if seen.wrong:
            return Holds(seen)
        if seen.undecided and seen.processes > 1:
            return Unsure("the result is wrong in some processes only", seen)
        if seen.undecided:
            return Unsure("the results differ, and float64 sides with neither", seen)
        if seen.lost or seen.lost_under_jit:
            return Rejected("the results differ only where one is NaN or infinite", seen, is_absent=False)
        return Rejected("the results differ only by rounding" if seen.differs else "the results agree", seen)

    def compare(self, trial: Trial, side: str, seen: Difference) -> Gap | None:
        if seen.is_slight:
            trial.tighten()
        if not trial.agreement(side).differing:
            return Gap.of_symptom(stays=False)
        still, elsewhere = trial.ask(compare.differences, side)
        by_rounding = max(0, seen.disputed - seen.wrong)
        if elsewhere > max(by_rounding, DIFFERING_BY_ROUNDING * seen.total):
            return None
        return Gap.of_symptom(stays=still > by_rounding)

    def describe(self, seen: Difference, baseline: Baseline) -> str:
        words = f"{self.headline(seen, baseline)}: {seen.wrong:,} of {seen.total:,} elements are wrong"
        if seen.slow_error:
            words += f", by up to {seen.slow_error:.3g}"
        if seen.example:
            words += f"; {seen.example.words(baseline.phrase)}"
        return f"{words}. It comes from {seen.cause}" if seen.cause else words

    def headline(self, seen: Difference, baseline: Baseline) -> str:
        return "gives NaN or infinity under jit" if seen.non_finite else "gives a wrong result under jit"

    def matter(self, baseline: Baseline) -> str:
        return "This looks like a bug in XLA: a reference computed without jit sides with the baseline."


def _as_the_script_judges(trial: Trial) -> Difference:
    """Compares the sides, and leaves it to the script's own reference whether a difference is wrong.

    A script of format 1 has no reference. It was judged when it was made, so any difference counts.
    """
    if not trial.agreement().differing:
        return Difference()
    is_shown_wrong = trial.ask(arbiter.by_own_reference, source=trial.repro.source, path=trial.path)
    return Difference(True, undecided=1) if is_shown_wrong is False else Difference(True, wrong=1, total=1)


def _with_output_named(seen: Difference, program: Program) -> Difference:
    if seen.example is None:
        return seen
    output = program.outputs[seen.example.output]
    source = op.source if (op := producers(program.ops).get(output)) else None
    about = f"{output.type.dtype}{list(output.type.shape)}" + (f", from line {source.line}" if source else "")
    return replace(seen, example=replace(seen.example, about=about))


def _numpy_can_stand_in(trial: Trial) -> bool:
    """Returns whether NumPy can do the simple ops of the baseline.

    Compiling each op would take most of a trial. Fresh checks use the baseline itself.
    """
    comparison = trial.repro.comparison
    if not comparison or comparison.way not in ("eager", "host") or trial.bench.setup.backend != "cpu":
        return False
    return device_count(comparison.program) == 1 and all(op.name not in CONTROL_FLOW for op in comparison.program.ops)
