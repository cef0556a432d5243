"""Defines the baseline that turns a Python loop, which JAX has unrolled, into a scan."""

from msgspec.structs import replace

from xlamin.baselines.base import Baseline
from xlamin.program.as_scans import as_scans
from xlamin.program.comparison import Comparison
from xlamin.program.graph import Program
from xlamin.program.rolling import rolled


class Rolled(Baseline):
    name = "rolled"
    phrase = "as a scan"
    is_offered = False
    is_xlas_matter = False

    def apply(self, program: Program) -> Comparison | None:
        if (chained := rolled(program)) is program:
            return None
        return Comparison(program, "jit", other=replace(as_scans(chained), inputs=program.inputs))
