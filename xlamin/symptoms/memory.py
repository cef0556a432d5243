"""Decides whether the suspect needs more memory than the baseline.

The sizes are read from the compiler, so neither side has to fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import msgspec

from xlamin import policy
from xlamin.baselines.base import Baseline, Clues
from xlamin.baselines.option import accepted, memory_options
from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench, Trial
from xlamin.measure.buffers import Footprint, footprint, given_bytes
from xlamin.measure.first_run import FirstRun
from xlamin.measure.marks import Mark
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program, Source
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.gap import GapCriterion
from xlamin.symptoms.verdict import Gap, Rejected, Verdict


class Footprints(Gap, frozen=True, omit_defaults=True):
    """Holds the bytes that the two sides need. One sample is enough, as it has no noise."""

    is_compared: bool = False  # both sides fit here, and their values were compared
    given: int = 0  # the bytes of the inputs and outputs, which are within both costs

    @property
    def ratio(self) -> float | None:
        return self.ratios[0] if self.samples else None


@dataclass(frozen=True)
class Memory(GapCriterion):
    floor: float = policy.TOTAL_MEMORY_RATIO
    least_gap: float = policy.LEAST_MEMORY_GAP
    most_given: float = float("inf")  # bytes of inputs and outputs, past which the ratio cannot be reached
    least_saving: float = policy.MEMORY_RATIO  # of the temporaries
    trusts_values: bool = False  # the caller sees to them

    name = "memory"
    seen = Footprints
    needs_results = False
    needs_clock = False
    needs_all_trips = True
    ratios_key = "memory_ratios"
    search_word = "memory"
    ample_gap = 32e6

    def keeping(self, original: Gap) -> Self:
        # The gap may fall by any factor, so that a program which does not fit shrinks to one that does.
        least_gap = max(self.least_gap, min(self.ample_gap, original.gap / 3))
        return replace(super().keeping(original), least_gap=least_gap, most_given=original.slow / self.floor)

    def threshold(self, effort: Effort) -> float:
        return self.floor

    def exceeds(self, seen: Gap) -> bool:
        return seen.ratios[0] >= self.floor and (self.is_searching or self.saving(seen) >= self.least_saving)

    @staticmethod
    def saving(seen: Gap) -> float:
        """Returns the ratio of the two sides' temporaries."""
        given = seen.given if isinstance(seen, Footprints) else 0
        return (seen.slow - given) / max(1.0, seen.fast - given)

    def check(self, bench: Bench, repro: Repro, effort: Effort, best: Gap | None = None) -> Verdict[Gap]:
        if repro.comparison and given_bytes(repro.comparison.program) > self.most_given:
            return Rejected("its inputs and outputs alone are too large")  # and would take long to make
        return super().check(bench, repro, effort, best)

    def observe(self, bench: Bench, repro: Repro, effort: Effort) -> Gap:
        with self.trial(bench, repro, effort) as trial:
            slow = footprint(trial, "slow")
            if slow.total < self.floor * slow.given:  # no baseline could need less by enough
                return Footprints(((slow.total, slow.given),), effort)
            return self._beside(trial, "fast", effort)

    def compare(self, trial: Trial, side: str, seen: Gap) -> Gap:
        if self.trusts_values and isinstance(seen, Footprints):  # so the suspect need not be compiled
            return msgspec.structs.replace(seen, samples=((seen.slow, footprint(trial, side).total),))
        return self._beside(trial, side, Effort.QUICK)

    def _beside(self, trial: Trial, side: str, effort: Effort) -> Gap:
        slow = footprint(trial, "slow")
        seen = Footprints(((slow.total, footprint(trial, side).total),), effort, given=slow.given)
        if not (self.exceeds(seen) and slow.fits):
            return seen
        if trial.bench.setup.target and self.is_searching and effort is Effort.QUICK and not _has_twins(trial.repro):
            return seen  # running both sides on the CPU would take most of the search; later checks do it
        return msgspec.structs.replace(self.with_values(trial, side, seen), is_compared=True)

    def why_ordinary(self, bench: Bench, run: FirstRun) -> str | None:
        """Returns why the memory is ordinary, or None if a buffer is large beside the inputs and outputs.

        Buffers much smaller than the data, such as a model's activations, are the program's own need.
        """
        needed = run.footprint or Footprint()
        is_large = run.buffers and run.buffers[0].bytes >= max(self.least_gap, needed.given / 2)
        return None if is_large else f"{self.amount(needed.scratch)} of temporaries is ordinary"

    def known(self, run: FirstRun) -> Gap:
        needed = run.footprint or Footprint()
        return Footprints(((needed.total, 0.0),), given=needed.given)

    def line(self, run: FirstRun, program: Program, baseline: Baseline) -> Source | None:
        return next((source for buffer in run.buffers for source in buffer.sources), None)

    def blame(self, run: FirstRun, program: Program, seen: Gap) -> tuple[Sequence[Mark], tuple[int, ...]]:
        """Blames the ops behind the largest buffers, if one alone is larger than all the baseline's temporaries."""
        given = seen.given if isinstance(seen, Footprints) else 0
        is_sure = run.buffers and run.buffers[0].bytes > seen.fast - given and not program.twins
        return (), tuple(id for buffer in run.buffers for id in buffer.ops) if is_sure else ()

    def clues(self, bench: Bench, run: FirstRun, program: Program) -> Clues:
        with bench.trial(bench.lift(Comparison(program, "none"))) as trial:
            options = accepted(trial, memory_options(bench.setup.backend))
        buffers = [id for buffer in run.buffers for id in buffer.ops]
        return replace(super().clues(bench, run, program), buffers=buffers, options=options)

    def could_outrank(self, run: FirstRun, worst_seconds: float) -> bool:
        return not worst_seconds

    def amount(self, cost: float) -> str:
        return f"{cost / 1e9:,.2f} GB" if cost >= 1e9 else f"{cost / 1e6:.3g} MB"

    def headline(self, seen: Gap, baseline: Baseline) -> str:
        return f"needs {seen.ratio:.1f}x as much memory under jit as {baseline.phrase}"


def _has_twins(repro: Repro) -> bool:
    """Returns whether the program holds two spellings of the user's, which an edit may well make differ."""
    return bool(repro.comparison and repro.comparison.program.twins)
