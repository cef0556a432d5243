"""The suspect runs slower than the baseline."""

import mmap
import statistics

from msgspec.structs import replace

from xlamin.lift.script import Repro
from xlamin.measure.lab import Lab, Trial
from xlamin.measure.statistics import SEARCH, Plan
from xlamin.program.comparison import Comparison
from xlamin.symptoms.base import Bar, Evidence
from xlamin.symptoms.timed import Timed

_QUICK = {"seconds": 0.02, "least": 2}
_STEADY = {"seconds": 0.1, "least": 3}
MAPPED_BYTES = 32 << 20  # glibc's highest mmap threshold
_ROUNDS = 3
_LEAST_COLD_RATIO, _COLD_NOISE, _WIDE_RATIO = 1.25, 0.88, 2.0
_HEAP_LUCK = "the gap goes when the baseline takes its own page faults"
_SECONDS_PER_PAGE_FAULT = 1e-6  # a low estimate, with the zeroing of the page


def is_page_faults(evidence: Evidence, *, net: bool = True) -> bool:
    """Whether the suspect's page faults, net of the baseline's erratic ones, could explain a good part of the gap."""
    extra = evidence.figures.get("slow_page_faults", 0) - net * evidence.figures.get("fast_page_faults", 0)
    return extra > 0 and extra * _SECONDS_PER_PAGE_FAULT > evidence.gap / 6


def maps_afresh(evidence: Evidence) -> bool:
    """Whether each call of the suspect page-faults on a buffer that glibc never keeps.

    Faults on a smaller one come from the history of this heap, and another process will not have them.
    """
    touched = evidence.figures.get("slow_page_faults", 0) * mmap.PAGESIZE
    return touched > 0.8 * MAPPED_BYTES and evidence.figures.get("scratch_bytes", MAPPED_BYTES) >= MAPPED_BYTES


class Run(Timed):
    name = "run"
    baselines = ("eager", "op-by-op", "select", "constants")
    least_gap = 3e-4
    ample_gap = 1e-3

    def time(self, trial: Trial, side: str) -> float:
        trial.first_call(side)
        return statistics.median(trial.ask("script.block", side, **_QUICK)[0] for _ in range(_ROUNDS))

    def _observe(self, lab: Lab, comparison: Comparison, bar: Bar, plan: Plan, fresh: bool) -> Evidence:
        for last_try in (fresh, True):
            with lab.trial(lab.lift(comparison), fresh=fresh) as trial:
                trial.first_call("fast")
                trial.first_call("slow")
                evidence = self.in_trial(trial, bar, plan)
                if last_try or evidence.holds or evidence.why or not self._heap_hides_it(trial, evidence):
                    break
            lab.close()
        return evidence

    @staticmethod
    def _heap_hides_it(trial: Trial, evidence: Evidence) -> bool:
        """A new process maps a large scratch buffer afresh in each call. An old one may have a hole that fits it."""
        if trial.lab.setup.backend != "cpu" or maps_afresh(evidence) or evidence.slow < 2e-3:
            return False
        return trial.ask("script.scratch_bytes") >= MAPPED_BYTES

    def in_trial(self, trial: Trial, bar: Bar, plan: Plan) -> Evidence:
        """Both sides have had their first call, so nothing compiles while they are timed."""
        if (
            plan is SEARCH
            and not (fair := self._unless_unfair(trial, Evidence(True), bar, on_other_inputs=False)).holds
        ):
            return fair

        def sample() -> tuple[float, float]:
            (slow, faults["slow_page_faults"]), (fast, faults["fast_page_faults"]) = (
                trial.ask("script.block", side, **_QUICK) for side in ("slow", "fast")
            )
            return slow, fast

        faults: dict[str, float] = {}
        evidence = replace(self._test(sample, bar, plan), figures=faults)
        if evidence.holds and maps_afresh(evidence):
            faults["scratch_bytes"] = trial.ask("script.scratch_bytes")
            if bar.cold_ratio or plan is not SEARCH:
                evidence = self._unless_heap_luck(trial, evidence, bar.cold_ratio)
        return self._unless_unfair(trial, evidence, bar) if evidence.holds else evidence

    def bar(self, original: Evidence) -> Bar:
        cold_ratio = min(_LEAST_COLD_RATIO, _COLD_NOISE * original.figures.get("cold_ratio", 0))
        return replace(super().bar(original), cold_ratio=cold_ratio)

    @staticmethod
    def _unless_heap_luck(trial: Trial, evidence: Evidence, least: float) -> Evidence:
        """A used heap spares the baseline the page faults that it will take in some of a maintainer's processes."""
        ratios: list[float] = []
        while len(ratios) < _ROUNDS and all(_COLD_NOISE * least < each < least / _COLD_NOISE for each in ratios[:1]):
            slow, fast = (trial.ask("script.block", side, cold=True, **_QUICK)[0] for side in ("slow", "fast"))
            ratios.append(slow / fast)
        evidence = replace(evidence, figures=evidence.figures | {"cold_ratio": statistics.median(ratios)})
        if statistics.median(ratios) < least:
            return replace(evidence, holds=False, why=_HEAP_LUCK)
        return evidence

    def _confirm(self, lab: Lab, repro: Repro, bar: Bar, comparison: Comparison | None) -> Evidence:
        """A gap that a cold heap closes will be missing in some processes, so it must be wide in two sets of them."""
        evidence = super()._confirm(lab, repro, bar, comparison)
        if not evidence.holds or evidence.figures.get("cold_ratio", bar.cold_ratio) >= _COLD_NOISE * bar.cold_ratio:
            return evidence
        if (evidence.ratio or 0) >= _WIDE_RATIO:
            evidence = super()._confirm(lab, repro, bar, comparison)
        if (evidence.ratio or 0) >= _WIDE_RATIO:
            return evidence
        return replace(evidence, holds=False, why=evidence.why or _HEAP_LUCK)

    def _fair_in_fresh_process(self, trial: Trial, evidence: Evidence, bar: Bar) -> Evidence:
        if maps_afresh(evidence):
            evidence = self._unless_heap_luck(trial, evidence, 0.0)  # `_confirm` weighs the figure
        trial.first_call("fast")
        trial.first_call("slow")
        return super()._fair_in_fresh_process(trial, evidence, bar)

    def _in_fresh_process(self, trial: Trial) -> tuple[float, float, dict[str, float]]:
        for side in ("fast", "slow"):  # results that stayed alive would pin the heap, as they do not in repro.py
            trial.ask("script.first_call", side, keep=False)
        rounds = [[trial.ask("script.block", side, **_STEADY) for side in ("slow", "fast")] for _ in range(_ROUNDS)]
        (slow, slow_faults), (fast, fast_faults) = (map(statistics.median, zip(*side)) for side in zip(*rounds))
        return slow, fast, {"slow_page_faults": slow_faults, "fast_page_faults": fast_faults}
