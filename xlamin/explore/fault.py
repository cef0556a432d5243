"""Defines the one type that carries a symptom from triage to `fix` and `reduce`."""

from typing import Any, Generic

from msgspec import Struct
from msgspec.structs import replace

from xlamin import baselines
from xlamin.baselines.base import Baseline
from xlamin.explore.evidence import Result
from xlamin.measure.marks import Mark
from xlamin.measure.profile import Kernel
from xlamin.program.comparison import Setup
from xlamin.program.graph import Program, Source
from xlamin.symptoms import SYMPTOMS
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import S, Seen


class Part(Struct, frozen=True):
    """Says which cause of a function's gap a fault is. Its words hold none of the user's names."""

    name: str  # as `reduce --cause` takes it
    what: str
    share: float  # of the gap
    rest_name: str
    rest: str


class Fault(Struct, Generic[S]):
    """Holds a symptom of a function, with the smallest program in which it has been seen."""

    symptom: str
    baseline: str  # the plainest that shows it in `start`
    function: str
    setup: Setup
    ops: int
    original: Program
    start: Program  # the original, or only the part that shows the symptom
    seen: S  # in `start`
    whole: S  # in the original, against the same baseline; empty if that was not measured
    test: str = ""
    at: tuple[int, ...] = ()  # where the baseline acts
    kernels: list[Kernel] = []  # of the original, where they bear on the symptom
    evidence: list[Result] = []  # what was measured on the original
    best: Result | None = None  # the form that gains most on the original
    cost: float = 0.0  # of the original, if `start` is a cut of it
    share: float = 1.0  # of that cost, what `start` stands for
    mark: Mark | None = None
    at_fault: tuple[int, ...] = ()  # the ids of the op that is to blame, and of its copies
    source: Source | None = None
    part: Part | None = None  # where its gap has other causes too
    needs_warm_heap: bool = False  # page faults are not its cause, and must not pass for it

    @property
    def other_way(self) -> Baseline:
        return baselines.find(self.baseline, self.at)

    @property
    def best_way(self) -> Baseline:
        return self.best.baseline if self.best else self.other_way

    @property
    def criterion(self) -> Criterion[Any]:
        kept = SYMPTOMS[self.symptom](self.test).keeping(self.seen)
        return kept if self.other_way.is_narrow or self.mark else kept.kept_clear(self.seen)

    @property
    def is_cut(self) -> bool:
        return self.start != self.original

    @property
    def is_seen_in_original(self) -> bool:
        return bool(self.best) or self.whole != type(self.whole)()

    @property
    def in_original(self) -> Seen:
        """Returns what the original shows against the best form, or else would show if this fault were its only one."""
        if self.best and self.best.seen:
            return self.best.seen
        return self.whole if self.is_seen_in_original else self.seen.as_share_of_whole(self.share, self.cost)

    def uncut(self) -> "Fault[Any]":
        """Returns the fault with the whole function as its start, if a form of that has been seen to gain."""
        if not (self.best and (seen := self.best.seen)):
            return self
        best = self.best.baseline
        return replace(self, start=self.original, seen=seen, whole=seen, baseline=best.spec, at=best.at, share=1.0)
