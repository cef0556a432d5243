"""Defines the baseline that passes captured arrays as arguments, so that XLA cannot fold them."""

from collections.abc import Iterator

from xlamin.baselines.base import Baseline, Clues, Plainness
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program

_LEAST_BYTES = 1024


class Constants(Baseline):
    name = "constants"
    finds = ("run", "compile")
    phrase = "with its captured arrays passed as arguments"
    advice = "Pass the large arrays that the function closes over as arguments."
    short_phrase = "with no captured arrays"
    is_narrow = True
    plainness = Plainness.SMALL_EDIT
    matter = (
        "This is shared between JAX, which embeds captured arrays as constants, "
        "and XLA, which spends the time on them. Passing them as arguments avoids it."
    )

    def apply(self, program: Program) -> Comparison | None:
        captures = any(each.captured for each in program.inputs)
        return Comparison(program, "arguments") if captures else None

    def candidates(self, program: Program, clues: Clues) -> Iterator[Baseline]:
        if any(each.captured and each.var.type.bytes > _LEAST_BYTES for each in program.inputs):
            yield self
