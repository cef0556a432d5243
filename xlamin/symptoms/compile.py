"""Decides whether XLA takes longer to compile the suspect than the baseline. Tracing and lowering are not counted."""

from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import msgspec

from xlamin import policy
from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench, Trial
from xlamin.measure.first_run import FirstRun
from xlamin.measure.statistics import Plan
from xlamin.program.graph import CASE, SCAN, SHARD_MAP, WHILE, Program, Source, walk
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.verdict import Gap

_FEWER_SAMPLES = 1  # than for run times: a sample costs seconds, and compile times vary less
_FURTHER_COMPILATIONS = 5


@dataclass(frozen=True)
class Compile(GapCriterion):
    floor: float = policy.COMPILE_RATIO
    least_gap: float = policy.LEAST_COMPILE_GAP

    name = "compile"
    needs_first_compilation = True
    ratios_key = "compile_ratios"
    search_word = "compile"
    ample_gap = 0.5

    def plan(self, effort: Effort) -> Plan:
        plan = super().plan(effort)
        if effort is Effort.FINAL:
            return plan
        return replace(plan, least=plan.least - _FEWER_SAMPLES, most=2 * plan.least + 1)

    def trial(self, bench: Bench, repro: Repro, effort: Effort = Effort.QUICK) -> AbstractContextManager[Trial]:
        return bench.trial(repro, fresh=_needs_new_process(bench, effort))

    def _uncompiled(self, bench: Bench, repro: Repro, effort: Effort = Effort.QUICK) -> AbstractContextManager[Trial]:
        return bench.trial(repro, fresh=_needs_new_process(bench, effort), reuse=False)

    def observe(self, bench: Bench, repro: Repro, effort: Effort) -> Gap:
        compared: list[Gap] = []

        def sample() -> tuple[float, float]:
            fast = self._alone(bench, repro, "fast") if bench.setup.uses_accelerator else None
            with self._uncompiled(bench, repro, effort) as trial:
                trial.warm_compiler()
                slow = trial.first_call("slow")
                if fast is None and self.is_searching and slow < self.least_gap / 2:  # no baseline could win by enough
                    return slow, slow
                if fast is None:
                    fast = trial.first_call("fast")
                if not compared and slow > fast:
                    compared.append(Gap().with_agreement(trial.agreement(on_other_inputs=True)))
            return slow, fast

        seen = self.sampled(sample, effort)
        return msgspec.structs.replace(compared[0], samples=seen.samples, effort=effort) if compared else seen

    def _alone(self, bench: Bench, repro: Repro, side: str) -> float:
        with self._uncompiled(bench, repro) as trial:
            trial.warm_compiler()
            return trial.first_call(side)

    def compare(self, trial: Trial, side: str, seen: Gap) -> Gap:
        """Times the compilation of this side only, as the suspect's time is known."""
        trial.warm_compiler()
        return self.with_values(trial, side, Gap(((seen.slow, trial.first_call(side)),)))

    def why_ordinary(self, bench: Bench, run: FirstRun) -> str | None:
        seconds, (least, most) = run.compilation.seconds, policy.ORDINARY_COMPILE_SECONDS
        ordinary = min(most, max(least, run.ops * policy.ORDINARY_COMPILE_SECONDS_AN_OP))
        return f"{seconds:.2f} s is ordinary for {run.ops:,} ops" if seconds < ordinary else None

    def known(self, run: FirstRun) -> Gap:
        return Gap(((run.compilation.seconds, 0.0),))

    def line(self, run: FirstRun, program: Program, baseline: Baseline) -> Source | None:
        return baseline.line(program) or _most_compiled_line(program)

    def is_noticeable(self, bench: Bench, run: FirstRun) -> bool:
        return run.compilation.seconds > policy.ORDINARY_COMPILE_SECONDS[0]

    def could_lose_to(self, baseline: Baseline, bench: Bench, run: FirstRun, program: Program) -> bool:
        if baseline.flags and not bench.setup.target:  # on a target, a program cannot be split instead
            return False
        return self.floor * baseline.least_compile_seconds(program) < run.compilation.seconds

    def seconds_to_explore(self, run: FirstRun, calls: int) -> float:
        return 0.0 if _is_merely_large(run) else _FURTHER_COMPILATIONS * run.compilation.seconds

    def worth(self, run: FirstRun, calls: int) -> float:
        return max(policy.LEAST_WORTH_SECONDS, run.compilation.seconds) if _is_merely_large(run) else float("inf")

    def could_outrank(self, run: FirstRun, worst_seconds: float) -> bool:
        return run.compilation.seconds >= worst_seconds

    def patience(self, seen: Gap) -> float:
        return min(super().patience(seen), 10 + 1.5 * seen.slow)

    def headline(self, seen: Gap, baseline: Baseline) -> str:
        return f"compiles {seen.ratio:.1f}x slower under jit than {baseline.phrase}"


def _is_merely_large(run: FirstRun) -> bool:
    return run.compilation.seconds < run.ops * policy.ORDINARY_COMPILE_SECONDS_AN_OP


def _needs_new_process(bench: Bench, effort: Effort) -> bool:
    """Returns whether to compile in a new process: always, except for a quick check without an accelerator.

    A GPU's autotuner keeps its results for the life of a process, where a second compilation looks cured.
    """
    return effort is not Effort.QUICK or bench.setup.uses_accelerator


def _most_compiled_line(program: Program) -> Source | None:
    """Returns the line that gives XLA the most to compile. All branches count for the line of their switch."""
    weights: Counter[str] = Counter()
    sources = {}
    for op in walk(program.ops, (SCAN, WHILE, SHARD_MAP)):
        if op.source:
            sources[str(op.source)] = op.source
            weights[str(op.source)] += sum(1 for _ in walk([op], (CASE,)))
    return sources[weights.most_common(1)[0][0]] if weights else None
