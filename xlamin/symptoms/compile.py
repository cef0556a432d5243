"""XLA takes longer to compile the suspect than the baseline. Tracing and lowering are not counted."""

from dataclasses import replace

from xlamin.measure.lab import Lab, Trial
from xlamin.measure.statistics import Plan
from xlamin.program.comparison import Comparison
from xlamin.symptoms.base import Bar, Evidence
from xlamin.symptoms.timed import Timed


class Compile(Timed):
    name = "compile"
    baselines = ("constants", "stages", "split")
    least_gap = 0.3
    ample_gap = 0.5

    def time(self, trial: Trial, side: str) -> float:
        return trial.first_call(side)

    def bar(self, original: Evidence) -> Bar:
        bar = super().bar(original)
        return Bar(
            max(bar.ratio, min(1.9, (original.ratio or 0) / 1.12)), max(bar.gap, 0.4), bar.differing, bar.degenerate
        )

    def _observe(self, lab: Lab, comparison: Comparison, bar: Bar, plan: Plan, fresh: bool) -> Evidence:
        with lab.trial(lab.lift(comparison), fresh=fresh, reuse_stages=False) as trial:
            trial.warm_compiler()
            times: list[tuple[float, float]] = []

            def sample() -> tuple[float, float]:
                if times:
                    trial.load()  # new function objects, so that no cache of jax's knows them
                slow = trial.first_call("slow")
                times.append((slow, trial.first_call("fast") if slow > max(bar.gap, self.least_gap) else slow))
                return times[-1]

            # A sample costs seconds, and compile times vary less than run times.
            evidence = self._test(sample, bar, replace(plan, least=plan.least - 1, most=plan.least + 1))
            return self._unless_unfair(trial, evidence, bar) if evidence.holds else evidence

    def _in_fresh_process(self, trial: Trial) -> tuple[float, float, dict[str, float]]:
        trial.warm_compiler()
        fast = trial.first_call("fast")
        return trial.first_call("slow"), fast, {}
