"""The user's other spelling of the same computation."""

from xlamin.baselines.base import Baseline
from xlamin.program.comparison import Comparison
from xlamin.program.edit import slice_for, suspect_of
from xlamin.program.graph import Program


class Against(Baseline):
    name = "against"
    phrase = "in an equivalent spelling"
    advice = "Use the function that was given to --against."
    is_narrow = True
    needs_own_script = True
    matter = "This is a missed optimisation, not a bug: two spellings of one computation compile to different code."

    def apply(self, program: Program) -> Comparison | None:
        if not program.twins:
            return None
        other = slice_for(program, program.twins)
        return Comparison(suspect_of(program), "jit", other=other)
