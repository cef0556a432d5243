"""Ways around the fault, from the table of baselines, each measured on the user's whole function and real inputs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from xlamin import baselines
from xlamin.baselines.base import Baseline, Clues
from xlamin.measure.lab import Lab
from xlamin.program.comparison import Comparison
from xlamin.program.edit import suspect_of
from xlamin.program.graph import Program
from xlamin.symptoms.cures import HELPS, Cure, Cures
from xlamin.symptoms.gap import Gap
from xlamin.triage.findings import Fault


class Workaround(Struct, frozen=True):
    kind: str  # a baseline's name
    advice: str
    places: tuple[str, ...] = ()  # these hold the user's names, so they stay apart from our words
    before: float | None = None  # the cost, for a symptom that has a size
    after: float | None = None


@dataclass
class Workarounds:
    """Results gather in `found`, so that running out of time loses only what was not yet measured."""

    lab: Lab
    fault: Fault
    found: dict[str, Cure] = field(default_factory=dict)  # the best of each baseline

    @cached_property
    def cures(self) -> Cures:
        fault = self.fault
        comparison = fault.other_way.apply(fault.original) or Comparison(suspect_of(fault.original), "none")
        return Cures(self.lab, fault.criterion, self.lab.lift(comparison), fault.seen.within(fault.whole))

    def add(self, known: Iterable[Cure]) -> None:
        for cure in known:
            best = self.found.get(cure.baseline.name)
            if cure.baseline.advice and cure.share >= HELPS and (best is None or cure.share > best.share):
                self.found[cure.baseline.name] = cure

    def measure(self, baseline: Baseline) -> float | None:
        """Gives the share of the original's symptom that it removes."""
        if (share := self.cures.share(baseline)) is not None:
            self.add([Cure(baseline, share)])
        return share

    def try_the_table(self) -> None:
        program, clues = suspect_of(self.fault.original), Clues(self.fault.kernels, self.lab.setup.backend)
        for name in self.fault.criterion.cures:
            if name not in self.found:
                self.add(self.cures.improving(baselines.find(name).candidates(program, clues)))

    def best_first(self) -> list[Workaround]:
        seen, program = self.fault.seen.within(self.fault.whole), self.fault.original
        return [
            Workaround(baseline.name, advice(baseline, program), baseline.places(program), *_costs(seen, share))
            for baseline, share in sorted(self.found.values(), key=lambda cure: -cure.share)
        ]


def advice(baseline: Baseline, program: Program) -> str:
    """One that ends in a colon leads up to places, which an IR file may not have."""
    if baseline.advice.endswith(":") and not baseline.places(program):
        return f"{baseline.advice.removesuffix(':')} a place for which the program gives no source line."
    return baseline.advice


def _costs(seen: object, share: float) -> tuple[float | None, float | None]:
    return (seen.slow, seen.slow - share * seen.gap) if isinstance(seen, Gap) else (None, None)
