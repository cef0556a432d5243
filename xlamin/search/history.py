"""Records what a search has accepted and turned down so far."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from xlamin.program.graph import Program
from xlamin.program.size import Size, size
from xlamin.symptoms.verdict import Seen


@dataclass(frozen=True)
class Step:
    """Holds a program that the search accepted, and the symptom that it showed."""

    program: Program
    seen: Seen
    seconds: float = 0.0
    move: str = "start"

    @cached_property
    def size(self) -> Size:
        return size(self.program)


@dataclass
class History:
    steps: list[Step]  # each with no more ops than the one before
    rejected: set[str] = field(default_factory=set)  # fingerprints
    trials: int = 0
    finals: int = 0  # attempts at confirmation, which share one error rate
    earlier_seconds: float = 0.0  # spent before a resume
    errors: list[str] = field(default_factory=list)  # of xlamin itself, each of which cost one candidate
    on_change: Callable[[bool], None] = lambda best_changed: None

    @property
    def best(self) -> Step:
        return self.steps[-1]

    def cut_back(self, length: int) -> None:
        del self.steps[length:]
        self.on_change(True)
