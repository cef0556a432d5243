"""Answers the search by measuring."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from xlamin import limits
from xlamin.baselines.base import Baseline
from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program
from xlamin.program.size import size
from xlamin.search.search import Step
from xlamin.symptoms.base import Bar, Evidence, Symptom
from xlamin.symptoms.run import is_page_faults, maps_afresh
from xlamin.symptoms.timed import HIGHEST_BAR

_CLEAR_RATIO = 3.0  # a worker's heap and noise do not fake this much
_POLISH_KEEPS = 0.9  # of the ratio's lower bound: a move that saves no op is not worth more
_SMALL_OPS, _AMPLE_COLD_RATIO, _COLD_KEEPS = 30, 1.6, 0.8
_RELAXED_COLD_RATIO = 0.5
_STRICTER = 1.06
_PROCESSES, _STARTUP_SECONDS = 4, 2.0


@dataclass
class MeasuringOracle:
    lab: Lab
    symptom: Symptom
    baseline: Baseline
    bar: Bar
    render: Callable[[Comparison], Repro]
    _first_bar: Bar | None = None  # distrust of the worker is no reason to ask more of the repro
    _wary: bool = False
    _relaxed: bool = False
    _anchor: float | None = None  # the ratio when ops were last saved
    _longest_seconds: float = 0.0
    _accepted_seconds: float = 3.0

    def judge(self, candidate: Program, best: Step) -> Evidence | None:
        if (comparison := self.baseline.compare(candidate)) is None:
            return None
        # Fewer ops, or less of the user's data, is worth some of the ratio. A smaller shape is worth little.
        new, old = size(candidate), best.size
        bar, saves_ops = self.bar, new[:2] < old[:2]
        if best.evidence.ratio and best.evidence.low:
            self._anchor = self._anchor or best.evidence.low
            kept = best.evidence.low / 3 if saves_ops else _POLISH_KEEPS * self._anchor
            least = bar.ratio if new.ops < old.ops else min(bar.ratio, max(Bar().ratio, best.evidence.low))
            bar = replace(bar, ratio=max(least, min(HIGHEST_BAR, kept)))
        # The way to a small program that holds on a cold heap leads through large ones that do not.
        kept_cold = min(_AMPLE_COLD_RATIO, _COLD_KEEPS * best.evidence.figures.get("cold_ratio", 0))
        least_cold = min(bar.cold_ratio, _RELAXED_COLD_RATIO) if self._relaxed else bar.cold_ratio
        bar = replace(bar, cold_ratio=max(least_cold, kept_cold) if new.ops <= _SMALL_OPS else 0.0)
        start = self.lab.budget.spent
        # A candidate is smaller than programs that ran, so one that takes far longer is stuck.
        patience = 20 + 5 * self._longest_seconds if self._longest_seconds else limits.CANDIDATE_SECONDS
        with self.lab.waiting(min(patience, limits.CANDIDATE_SECONDS)):
            evidence = self.symptom.observe(self.lab, comparison, bar)
        if evidence.holds and self.needs_room(best) and not maps_afresh(evidence):
            return replace(evidence, holds=False, why="it is another slowdown, without the page faults")
        if evidence.holds:
            self._accepted_seconds = self.lab.budget.spent - start
            self._longest_seconds = max(self._longest_seconds, self._accepted_seconds)
            if self._wary:
                evidence = self.symptom.observe(self.lab, comparison, bar, fresh=True)
        if evidence.holds and saves_ops:
            self._anchor = None
        return evidence

    def recheck(self, step: Step) -> bool:
        comparison = self.baseline.compare(step.program)
        if comparison is None or (step.evidence.low or 0) > max(_CLEAR_RATIO, 1.5 * self.bar.ratio):
            return comparison is not None
        lenient = replace(self.bar, ratio=max(Bar().ratio, self.bar.ratio**0.8), gap=self.bar.gap / 2, cold_ratio=0.0)
        return self.symptom.observe(self.lab, comparison, lenient, fresh=True).holds

    def confirm(self, program: Program) -> Evidence:
        comparison = self.baseline.compare(program)
        assert comparison
        self.lab.close()  # so that it holds no memory and no accelerator
        with tempfile.TemporaryDirectory() as folder:
            self.render(comparison).write(Path(folder))
            repro = Repro.read(Path(folder), comparison.version)
            return self.symptom.confirm(self.lab, repro, self._first_bar or self.bar, comparison)

    def relax(self, best: Step) -> bool:
        """If no small program has held on a cold heap, one that does may lie beyond those that do not."""
        if self._relaxed or not self.needs_room(best) or best.size.ops <= _SMALL_OPS:
            return False
        self._relaxed = True
        return True

    def needs_room(self, step: Step) -> bool:
        return maps_afresh(step.evidence) and is_page_faults(step.evidence, net=False)

    def distrust(self) -> None:
        """From here on, a fresh process must agree with each acceptance."""
        self._first_bar = self._first_bar or self.bar
        self.bar = replace(self.bar, ratio=self.bar.ratio * _STRICTER)
        self._wary, self._anchor = True, None

    def confirmation_seconds(self) -> float:
        if self.bar.signature.startswith("a hang"):
            return limits.CANDIDATE_SECONDS
        return _PROCESSES * (_STARTUP_SECONDS + self._accepted_seconds)
