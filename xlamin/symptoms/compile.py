"""XLA takes longer to compile the suspect than the baseline. Tracing and lowering are not counted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec

from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab, Trial
from xlamin.measure.statistics import Plan
from xlamin.symptoms.examination import Examination, Sighting
from xlamin.symptoms.gap import Gap, GapCriterion
from xlamin.symptoms.verdict import Effort, Holds
from xlamin.worker.client import WorkerFailure

_BASELINES = ("constants", "barrier", "stages", "split")  # the narrow ones first, since each is its own cure
_ORDINARY_SECONDS = 0.75
_PROMISING = 0.9  # of the floor. The suspect was the first thing compiled, so its time errs on the high side
_FEWER_SAMPLES = 1  # than for run times: a sample costs seconds, and compile times vary less


@dataclass(frozen=True)
class Compile(GapCriterion):
    floor: float = 1.5
    least_gap: float = 0.4

    name = "compile"
    cures = ("barrier", "option")
    ratios_key = "compile_ratios"
    search_word = "compile"
    ample_gap = 0.5

    def plan(self, effort: Effort) -> Plan:
        plan = super().plan(effort)
        return plan if effort is Effort.FINAL else replace(plan, least=plan.least - _FEWER_SAMPLES, most=plan.least + 1)

    def observe(self, lab: Lab, repro: Repro, effort: Effort) -> Gap:
        compared: list[Gap] = []

        def sample() -> tuple[float, float]:
            with lab.trial(repro, fresh=effort is not Effort.QUICK, reuse=False) as trial:
                trial.warm_compiler()
                slow = trial.first_call("slow")
                if self.is_searching and slow < self.least_gap / 2:  # no baseline could be quicker by enough
                    return slow, slow
                fast = trial.first_call("fast")
                if not compared and slow > fast:
                    compared.append(Gap().with_agreement(trial.agreement(on_other_inputs=True)))
            return slow, fast

        seen = self.sampled(sample, effort)
        return msgspec.structs.replace(compared[0], samples=seen.samples, effort=effort) if compared else seen

    def removed(self, trial: Trial, side: str, seen: Gap) -> float | None:
        trial.warm_compiler()
        share = (seen.slow - trial.first_call(side)) / seen.gap
        return share if share <= 0 or trial.agreement(side, "slow").is_same else None

    def look(self, examination: Examination) -> Iterator[Sighting]:
        seconds = examination.compile_seconds
        if seconds < _ORDINARY_SECONDS:
            examination.ruled_out.append(f"compile: {seconds:.2f} s is ordinary")
        if seconds < max(_ORDINARY_SECONDS, examination.to_outrank):
            return
        for baseline in examination.candidates(_BASELINES):
            if examination.baseline or self._could_win(examination, baseline):
                verdict = examination.check(self, baseline)
                if isinstance(verdict, Holds):
                    yield Sighting(baseline, examination.program, verdict.seen)
                    return

    def _could_win(self, examination: Examination, baseline: Baseline) -> bool:
        """The suspect's time is known, so the baseline is first compiled alone."""
        lab, seconds = examination.lab, examination.compile_seconds
        comparison = baseline.apply(examination.program)
        if comparison is None or baseline.least_compile_seconds(examination.program) > seconds / self.floor:
            return False
        try:
            with lab.trial(lab.lift(comparison), reuse=False) as trial:
                trial.warm_compiler()
                ratio = seconds / max(trial.first_call("fast"), 1e-3)
        except WorkerFailure:
            return True  # the full check notes what went wrong
        if ratio > _PROMISING * self.floor:
            return True
        ratios = examination.ratios.setdefault(self.name, {})
        ratios[baseline.spec] = max(ratio, ratios.get(baseline.spec, 0))
        examination.ruled_out.append(f"{self.name} {baseline.phrase}: {ratio:.2f}x")
        return False

    def patience(self, seen: Gap) -> float:
        return min(super().patience(seen), 20 + 3 * seen.slow)

    def seconds_lost(self, seen: Gap, calls: int) -> float:
        return seen.gap

    def describe(self, seen: Gap, baseline: Baseline) -> str:
        return f"{self.headline(seen, baseline)} ({self.amount(seen.slow)} against {self.amount(seen.fast)})"

    def headline(self, seen: Gap, baseline: Baseline) -> str:
        return f"compiles {seen.ratio:.1f}x slower under jit than {baseline.phrase}"
