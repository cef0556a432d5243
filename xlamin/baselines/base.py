"""What a baseline is. Triage, the same-fault test, explaining and workarounds all read this."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from msgspec import Struct

from xlamin.measure.lab import Lab, Trial
from xlamin.measure.profile import Kernel
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Op, Program


@dataclass(frozen=True)
class Clues:
    """What is known of where a program's fault may be."""

    kernels: Sequence[Kernel] = ()  # hottest first; empty where run time is not the question
    backend: str = "cpu"
    buffers: Sequence[int] = ()  # where memory is the question: the ids of the ops behind the largest temporaries


class Choice(Struct, frozen=True):
    """A Baseline as it is stored."""

    spec: str
    at: tuple[int, ...] = ()


@dataclass(frozen=True)
class Baseline:
    """As it stands, no baseline at all: for a crash that nothing avoids, and for the user's own test."""

    argument: str = ""
    at: tuple[int, ...] = ()  # the ids of the values that it acts on, which edits keep

    name: ClassVar[str] = "none"
    # Whose matter a gap against this baseline is.
    matter: ClassVar[str] = "This looks like a performance bug in XLA: it is given the same ops both ways."
    advice: ClassVar[str] = ""  # how users get this baseline in their own code; `places` follow it
    is_narrow: ClassVar[bool] = False  # it changes one thing, so that two programs which it cures have the same fault
    is_offered: ClassVar[bool] = True  # users can name it with --baseline
    least_ratio: ClassVar[float] = 1.0  # where its win counts only from a higher ratio than the symptom asks

    @property
    def spec(self) -> str:
        return f"{self.name}:{self.argument}" if self.argument else self.name

    @property
    def choice(self) -> Choice:
        return Choice(self.spec, self.at)

    @property
    def phrase(self) -> str:
        """Ends "slower than it is ...". It goes into generated code, so it holds no unchecked user text."""
        return "any other way"

    def candidates(self, program: Program, clues: Clues) -> Iterator["Baseline"]:
        """The forms of this baseline that could act on the program, the most promising first."""
        yield self

    def apply(self, program: Program) -> Comparison | None:
        """None where both sides would be the same, or what it acts on is gone."""
        return Comparison(program, "none")

    def add_to(self, trial: Trial, side: str) -> bool:
        """Gives a trial this baseline as a further side, if it applies to the trial's program."""
        comparison = trial.repro.comparison and self.apply(trial.repro.comparison.program)
        if comparison:
            trial.add(side, comparison)
        return comparison is not None

    def shortfall(self, lab: Lab, program: Program) -> float:
        """By what factor the program's arrays must grow before this could cure it, if that is known without a clock."""
        return 0.0

    def joined(self, other: "Baseline") -> "Baseline | None":
        """Two of its candidates at once, if they can act together."""
        return None

    def focus(self, program: Program) -> set[Op] | None:
        """The top-level ops that should be compared on their own, if not the whole program."""
        return None

    def places(self, program: Program) -> tuple[str, ...]:
        """Where it acts, in the user's names."""
        return ()

    def least_run_seconds(self, program: Program) -> float:
        """Its overhead. Against a suspect that is quicker than this, measuring would waste time."""
        return 0.0

    def least_compile_seconds(self, program: Program) -> float:
        return 0.0
