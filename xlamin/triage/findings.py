"""What triage found."""

from typing import Any, Generic

from msgspec import Struct

from xlamin import baselines
from xlamin.baselines.base import Baseline
from xlamin.measure.buffers import Buffer, Footprint
from xlamin.measure.compilation import Compilation
from xlamin.measure.profile import Kernel
from xlamin.measure.work import Peak
from xlamin.program.comparison import Setup
from xlamin.program.graph import Program, Source
from xlamin.symptoms import SYMPTOMS
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import S


class Fault(Struct, Generic[S]):
    """A symptom to reduce."""

    symptom: str
    baseline: str
    function: str
    setup: Setup
    ops: int
    original: Program
    start: Program  # the original, or only the part that shows the symptom
    seen: S  # in `start`
    whole: S  # in the original
    test: str = ""
    at: tuple[int, ...] = ()  # where the baseline acts
    kernels: list[Kernel] = []  # of the original, where they bear on the symptom

    @property
    def other_way(self) -> Baseline:
        return baselines.find(self.baseline, self.at)

    @property
    def criterion(self) -> Criterion[Any]:
        return SYMPTOMS[self.symptom](self.test).keeping(self.seen)


class Finding(Struct):
    kind: str  # a symptom, or a cause that is the user's to fix
    function: str
    source: Source | None
    summary: str
    seconds_lost: float = 0.0
    weight: float = 0.0  # what it would lose in longer use
    fault: Fault[Any] | None = None
    count: int | None = None
    cause: str | None = None
    fix: str | None = None
    baseline: Baseline | None = None
    ratio: float | None = None
    is_grave: bool = False

    def rank(self) -> tuple[int, float]:
        """Worst first: the grave ones in the order of the symptoms, then by time."""
        order = list(SYMPTOMS)
        return (order.index(self.kind) if self.kind in order else 0) if self.is_grave else len(order), -self.weight


class Row(Struct):
    """One jitted function."""

    function: str
    source: Source | None
    calls: int | None
    compilations: int
    trace_seconds: float
    compile_seconds: float
    run_seconds: float | None = None  # of one call
    ratios: dict[str, dict[str, float]] = {}  # by symptom and baseline
    ruled_out: list[str] = []
    leads: list[str] = []
    kernels: list[Kernel] = []
    lower_seconds: float = 0.0
    compilation: Compilation = Compilation()  # the slowest
    footprint: Footprint | None = None  # the largest
    buffers: list[Buffer] = []


class Triage(Struct):
    rows: list[Row] = []
    findings: list[Finding] = []
    notes: list[str] = []
    missed: list[str] = []  # what was not examined, each with the way to cover it
    peak: Peak | None = None

    @property
    def complete(self) -> bool:
        return not self.missed
