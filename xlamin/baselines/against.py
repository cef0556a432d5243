"""Defines the baseline that is the user's other spelling of the same computation."""

from dataclasses import dataclass

from xlamin.baselines.base import Baseline
from xlamin.program.comparison import Comparison
from xlamin.program.edit import slice_for, suspect_of
from xlamin.program.graph import Program
from xlamin.worker.environments import check_name


@dataclass(frozen=True)
class Against(Baseline):
    """Compares a program with the other spelling that it holds as its twins.

    `argument` names the release of jax that made the other spelling from the same source, if one did.
    """

    name = "against"
    is_narrow = True
    needs_own_script = True

    def __post_init__(self) -> None:
        if self.argument:
            check_name(self.argument)

    @property
    def phrase(self) -> str:
        return f"as jax {self.argument.strip()} lowered it" if self.argument else "in an equivalent spelling"

    @property
    def advice(self) -> str:  # type: ignore[override]
        return f"Pin jax to {self.argument}." if self.argument else "Use the other spelling that it was compared with."

    @property
    def matter(self) -> str:  # type: ignore[override]
        if self.argument:
            return "This is a change in JAX, or in a library: the same source now lowers to ops that XLA runs slower."
        return "This is a missed optimisation, not a bug: two spellings of one computation compile to different code."

    @property
    def project(self) -> str:
        return "JAX" if self.argument else "XLA"

    def apply(self, program: Program) -> Comparison | None:
        if not program.twins:
            return None
        other = slice_for(program, program.twins)
        return Comparison(suspect_of(program), "jit", other=other)
