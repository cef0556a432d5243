"""Defines the baseline that donates arguments, so that results can take their place."""

from collections.abc import Iterator

from msgspec.structs import replace

from xlamin import policy
from xlamin.baselines.base import Baseline, Clues, Plainness
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program


class Donated(Baseline):
    """Donates the inputs whose ids are in `at`. Only the script that passes one knows whether it may be donated."""

    name = "donated"
    assumption = "It assumes that no code reads the argument after a call, which deletes it."
    least_ratios = {"run": policy.DONATION_RATIO}
    phrase = "with its replaced arguments donated"
    advice = "Pass `donate_argnums` to `jax.jit`, for the arguments that a result replaces."
    matter = "This is not XLA's fault: an argument that is not donated must be kept, so its update is a copy."
    is_narrow = True
    is_offered = False
    plainness = Plainness.SMALL_EDIT
    is_xlas_matter = False
    changes_only_the_jit = True
    finds = ("run",)

    def candidates(self, program: Program, clues: Clues) -> Iterator[Baseline]:
        if clues.replaced:
            yield Donated(at=tuple(clues.replaced))

    def apply(self, program: Program) -> Comparison | None:
        inputs = tuple(replace(each, donated=each.donated or each.var.id in self.at) for each in program.inputs)
        return None if inputs == program.inputs else Comparison(program, "jit", other=replace(program, inputs=inputs))
