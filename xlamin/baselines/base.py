"""What a baseline is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from xlamin.measure.profile import Kernel
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program

Profile = Callable[[], Sequence[Kernel]]


@dataclass(frozen=True)
class Baseline:
    """As it stands, no baseline at all: for a crash that nothing avoids, and for the user's own test."""

    argument: str = ""

    name: ClassVar[str] = "none"
    # Whose matter a slowdown against this baseline is.
    matter: ClassVar[str] = "This looks like a performance bug in XLA: it is given the same ops both ways."
    advice: ClassVar[str] = ""  # how users get this baseline in their own code

    @property
    def spec(self) -> str:
        return f"{self.name}:{self.argument}" if self.argument else self.name

    @property
    def phrase(self) -> str:
        """Ends "slower than it is ...". It goes into generated code, so it holds no unchecked user text."""
        return "any other way"

    def compare(self, program: Program) -> Comparison | None:
        """None where both sides would be the same, which saves a trial."""
        return Comparison(program, "none")

    def starts(self, program: Program, profile: Profile) -> Iterator[tuple["Baseline", Program]]:
        """What triage should try: this baseline and the program, or several forms of either."""
        yield self, program

    def could_win(self, program: Program, symptom: str, seconds: float) -> bool:
        """False if its overhead alone exceeds the suspect's `seconds`, so that measuring it would waste time."""
        return True
