"""Defines what the judge is given: two forms of one function over the same inputs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from msgspec.structs import replace

from xlamin.measure.bench import Bench, Trial
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Input, Program


@dataclass(frozen=True)
class Pair:
    """Names the comparison's two sides as before and after an edit."""

    comparison: Comparison
    sides: tuple[str, str] = "slow", "fast"

    @classmethod
    def of(cls, before: Program, after: Program, release: str | None = None) -> "Pair":
        """Returns the pair in which `release`, if there is one, runs the program from before."""
        return cls(Comparison(after, "jit", other=before, version=release), ("fast", "slow"))

    @property
    def programs(self) -> tuple[Program, Program]:
        by_side = {"slow": self.comparison.program, "fast": self.comparison.other or self.comparison.program}
        return by_side[self.sides[0]], by_side[self.sides[1]]

    def on(self, inputs: Sequence[Input]) -> "Pair":
        """Returns the pair with other values for the same inputs. Each side keeps its own donations."""

        def changed(program: Program) -> Program:
            own = (replace(new, donated=old.donated) for new, old in zip(inputs, program.inputs, strict=True))
            return replace(program, inputs=tuple(own))

        program, other = self.comparison.program, self.comparison.other
        return Pair(replace(self.comparison, program=changed(program), other=other and changed(other)), self.sides)

    def trial(self, bench: Bench) -> AbstractContextManager[Trial]:
        return bench.trial(bench.lift(self.comparison))
