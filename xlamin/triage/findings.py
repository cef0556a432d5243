"""Defines what triage gives: the findings, and a row for each function."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from xlamin import policy
from xlamin.baselines.base import Baseline
from xlamin.capture.recording import Account, Function, Variant
from xlamin.explore.examination import Examination
from xlamin.explore.fault import Fault
from xlamin.measure.buffers import Buffer, Footprint
from xlamin.measure.first_run import Compilation
from xlamin.measure.profile import Kernel
from xlamin.measure.work import Peak
from xlamin.program.graph import Source
from xlamin.program.shortening import Shortening
from xlamin.symptoms import SYMPTOMS

Patchable = Literal["safe", "unsafe"]


class Finding(Struct):
    kind: str  # a symptom, or a cause that is the user's to fix
    origin: Function
    source: Source | None
    summary: str
    seconds_lost: float = 0.0
    weight: float = 0.0  # what it would lose in longer use
    count: int | None = None
    cause: str | None = None
    fix: str | None = None  # only the user's findings have one
    measured: Fault[Any] | None = None  # against a baseline
    variant: Variant | None = None  # that was measured
    compared_with: Baseline | None = None  # where `measured` cannot hold the baseline, or nothing was measured
    is_grave: bool = False
    is_slight: bool = False  # it saves next to nothing, so it is only a note
    is_lesser: bool = False  # its function has a worse finding of the same kind
    shortening: Shortening = Shortening()  # of the program that is measured, if its call is long
    is_saving_measured: bool = False  # in another way than against a baseline
    patchable: Patchable | None = None  # the kind of edit that is known for it

    @property
    def function(self) -> str:
        return self.origin.name

    @property
    def claim(self) -> str:
        place = f" ({self.source})" if self.source else ""
        return f"{self.function}{place} {self.summary}"

    @property
    def fault(self) -> Fault[Any] | None:
        """Returns what to reduce, if the finding is XLA's matter."""
        return None if self.fix else self.measured

    @property
    def baseline(self) -> Baseline | None:
        return self.compared_with or (self.measured.best_way if self.measured else None)

    @property
    def ratio(self) -> float | None:
        return self.measured.in_original.ratio if self.measured else None

    def rank(self) -> tuple[int, float]:
        """Returns a key that sorts the worst first: the grave ones in the order of the symptoms, then by time."""
        order = list(SYMPTOMS)
        if not self.is_grave:
            return len(order), -self.weight
        return order.index(self.kind) if self.kind in order else 0, -self.weight


def users_finding(
    examination: Examination, kind: str, summary: str, cause: str, fix: str, source: Source | None
) -> Finding:
    """Returns a grave finding whose cause is in the user's own code."""
    function = examination.function
    return Finding(kind, function, source or function.source, summary, cause=cause, fix=fix, is_grave=True)


def finding_of(examination: Examination, fault: Fault[Any]) -> Finding:
    """Returns the fault in words, with what it costs the user's run."""
    function, variant, criterion, seen = examination.function, examination.variant, fault.criterion, fault.in_original
    if fault.is_seen_in_original:
        summary = criterion.describe(seen, fault.best_way)
    else:
        summary = f"has a part that {criterion.describe(fault.seen, fault.other_way)}"
    finding = Finding(
        fault.symptom,
        function,
        fault.source or function.source,
        summary,
        measured=fault,
        variant=variant,
        is_grave=criterion.is_grave,
        shortening=examination.shortening,
    )
    finding.seconds_lost = finding.weight = lost = criterion.seconds_lost(seen)
    if criterion.is_paid_in_each_call:
        callbacks = function.callback_seconds / max(1, function.calls)
        if examination.shortening.share < 1:
            lost = max(0.0, examination.call_seconds - callbacks) * (1 - 1 / (seen.ratio or 1))
            finding.summary += f", {examination.shortening.words}"
        finding.seconds_lost = lost * max(variant.calls, 1)
        finding.weight = lost * max(variant.calls, policy.TYPICAL_CALLS)
        finding.is_slight = bool(callbacks and lost < policy.HOT_SHARE * examination.call_seconds)
    return finding


class Row(Struct):
    """Holds what was measured of one jitted function."""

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
    small_gains: dict[str, str] = {}  # by symptom: the best that was measured, in words
    kernels: list[Kernel] = []
    lower_seconds: float = 0.0
    compilation: Compilation = Compilation()  # the slowest
    footprint: Footprint | None = None  # the largest
    buffers: list[Buffer] = []
    is_unfinished: bool = False  # its call was cut off, so it takes at least `run_seconds`


class Triage(Struct):
    rows: list[Row] = []
    findings: list[Finding] = []
    notes: list[str] = []
    missed: list[str] = []  # what was not examined, each with the way to cover it
    peak: Peak | None = None
    account: Account | None = None
    announce: Callable[[Finding], None] | None = None

    def add(self, *findings: Finding | None) -> None:
        """Adds the findings, and has each told at once."""
        for finding in filter(None, findings):
            self.findings.append(finding)
            if self.announce:
                self.announce(finding)

    @property
    def complete(self) -> bool:
        return not self.missed
