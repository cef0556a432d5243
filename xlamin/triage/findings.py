"""What triage found."""

from msgspec import Struct

from xlamin.measure.profile import Kernel
from xlamin.program.comparison import Setup
from xlamin.program.graph import Program, Source
from xlamin.symptoms.base import Evidence

_FIRST = ("crash", "mismatch")


class Fault(Struct):
    """A symptom to reduce."""

    symptom: str
    baseline: str
    function: str
    setup: Setup
    ops: int
    original: Program
    start: Program  # the original, staged as the baseline needs, or only its slow spot
    evidence: Evidence  # of `start`
    whole: Evidence  # of the original
    test: str = ""


class Finding(Struct):
    kind: str  # a symptom, or "recompile"
    function: str
    source: Source | None
    summary: str
    seconds_lost: float = 0.0
    weight: float = 0.0  # what it would lose in longer use
    fault: Fault | None = None
    count: int | None = None
    cause: str | None = None
    fix: str | None = None

    def rank(self) -> tuple[int, float]:
        """Worst first: a crash, a wrong result, then by time."""
        return _FIRST.index(self.kind) if self.kind in _FIRST else len(_FIRST), -self.weight


class Row(Struct):
    """One jitted function."""

    function: str
    source: Source | None
    calls: int | None
    compilations: int
    trace_seconds: float
    compile_seconds: float
    run_seconds: float | None = None  # of one call
    ratios: dict[str, float] = {}  # of run times, by baseline
    compile_ratios: dict[str, float] = {}
    ruled_out: list[str] = []
    kernels: list[Kernel] = []


class Triage(Struct):
    rows: list[Row] = []
    findings: list[Finding] = []
    notes: list[str] = []
