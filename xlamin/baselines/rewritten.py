"""Defines the baseline that writes one call of JAX's another way. Unlike the others, it takes the tracer to make."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from xlamin.baselines.base import Baseline
from xlamin.baselines.rewrites import REWRITES
from xlamin.baselines.rewrites.base import Rewrite
from xlamin.capture.tracing import Substitution
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program


@dataclass(frozen=True)
class Rewritten(Baseline):
    """Compares a program with the one that the tracer made of its function under some rewrites.

    `argument` names the rewrites, with commas between them, and `at` tells its candidates apart.
    """

    replaced: tuple[Substitution, ...] = field(default=(), compare=False)  # one for each rewrite
    other: Program | None = field(default=None, compare=False)  # what the tracer made of them

    name = "rewritten"
    is_offered = False
    is_narrow = True
    is_xlas_matter = False

    @property
    def substitutions(self) -> tuple[Substitution, ...]:
        return self.replaced

    @property
    def rewrites(self) -> list[Rewrite]:
        return [REWRITES[name] for name in self.argument.split(",")]

    @property
    def keeps_arithmetic(self) -> bool:
        return all(each.keeps_arithmetic for each in self.rewrites)

    @property
    def assumption(self) -> str:
        return " ".join(dict.fromkeys(each.assumption for each in self.rewrites if each.assumption))

    @property
    def cause(self) -> str:
        return " ".join(dict.fromkeys(each.cause for each in self.rewrites))

    @property
    def phrase(self) -> str:
        return f"with {' and '.join(each.phrase for each in self.rewrites)}"

    def apply(self, program: Program) -> Comparison | None:
        return Comparison(replace(program, inputs=self.other.inputs), "jit", other=self.other) if self.other else None
