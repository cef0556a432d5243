"""Defines report.json, which holds all that the draft and the page are made from."""

from pathlib import Path
from typing import Any, Generic

from msgspec import Struct

from xlamin import baselines
from xlamin.baselines.base import Baseline
from xlamin.errors import XlaminError
from xlamin.explain.culprits import Culprit
from xlamin.explain.scaling import Point, growth
from xlamin.explain.variants import Variant
from xlamin.explain.versions import Verdict
from xlamin.explain.workarounds import Workaround
from xlamin.explore.fault import Part
from xlamin.measure.marks import Mark
from xlamin.measure.profile import Kernel
from xlamin.policy import HELPS
from xlamin.program.comparison import Setup
from xlamin.symptoms import SYMPTOMS, read_typed
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.verdict import Gap, S
from xlamin.worker.environments import check_name

# A title names the telling ops first, then arithmetic, then plumbing.
ORDINARY_KINDS = dict.fromkeys(("add", "subtract", "multiply", "select", "and", "or"), 1)
ORDINARY_KINDS |= dict.fromkeys(("broadcast_in_dim", "reshape", "convert", "compare", "iota"), 2)


class Ops(Struct):
    original: int
    reduced: int


class Ratios(Struct):
    original: float | None
    reduced: float | None


class Environment(Struct):
    jax: str
    jaxlib: str
    python: str
    system: str
    processor: str
    cores: int
    device: str = ""  # an accelerator's model, driver and libraries
    jax_commit: str = ""  # that jaxlib was built from
    xla_commit: str = ""


class SameFault(Struct):
    """Holds one cure, and the share of each program's symptom that it removes."""

    cure: str
    reduced: float
    original: float
    places: tuple[str, ...] = ()  # where it acts in the original, in the user's names


class Report(Struct, Generic[S], omit_defaults=True):
    symptom: str
    baseline: str
    function: str
    ops: Ops
    ratio: Ratios
    trials: int
    seconds: float
    confirmed: bool
    same_fault: SameFault | None
    setup: Setup
    original: S
    reduced: S
    why: str = ""  # the reason, if it was not confirmed
    is_part: bool = False  # the symptom was first seen in a part of the original
    is_reduced: bool = True
    keeps_hottest_op: bool = False  # or the op at which the crash or the wrong result begins
    mark: Mark | None = None  # that the script has, as the original does
    share: float = 1.0  # of the original's cost, that of the ops which the script stands for
    part: Part | None = None  # where their gap has another cause too
    scaling: list[Point] = []  # for a repro that is a loop
    progress: list[tuple[float, int]] = []  # seconds and ops at each accepted step
    kinds: list[str] = []  # the ops that the reduced program is about
    test: str = ""
    test_is_scrubbed: bool = False  # so it is no longer the command that ran
    environment: Environment | None = None
    output: str = ""  # of repro.py
    devices: int = 1  # that the repro is sharded over
    hlo_reproduces: bool | None = None
    culprits: list[Culprit] | None = None
    culprit_search: str = ""
    kernels: list[Kernel] = []
    original_kernels: list[Kernel] = []
    observations: list[str] = []
    variants: list[Variant] = []
    workarounds: list[Workaround] = []
    versions: dict[str, Verdict] | None = None
    boundaries: dict[str, str] = {}  # first_bad, first_bad_original and first_fixed

    @classmethod
    def read(cls, path: Path) -> "Report[Any]":
        report = read_typed(path, Report)
        report.validate(path)
        return report

    def validate(self, path: Path) -> None:
        """Raises an XlaminError for damage that the types alone do not rule out, such as an unknown baseline."""
        damaged = XlaminError(f"{path} is damaged, or was written by a newer xlamin. Restore it, or upgrade xlamin.")
        try:
            for spec in [self.baseline, *([self.same_fault.cure] if self.same_fault else [])]:
                baselines.find(spec)
            for name in [*(self.versions or {}), *([self.environment.jax] if self.environment else [])]:
                check_name(name)
        except XlaminError:
            raise damaged from None
        seen = self.reduced
        if self.confirmed and isinstance(seen, Gap) and not (seen.samples and seen.fast > 0 and seen.gap > 0):
            raise damaged

    @property
    def criterion(self) -> Criterion[Any]:
        """Returns the criterion that decides whether the repro has anything to report."""
        return SYMPTOMS[self.symptom](self.test)

    @property
    def is_the_originals_fault(self) -> bool:
        """Returns whether the script is known to have the very fault of the function that it came from."""
        return not self.is_reduced or bool(self.mark) or self.has_telling_cure

    @property
    def has_telling_cure(self) -> bool:
        """Returns whether one cure serves both programs, and is not one that would serve many other faults too."""
        found = self.same_fault
        return bool(
            found and found.reduced >= HELPS and (self.keeps_hottest_op or baselines.find(found.cure).is_telling)
        )

    @property
    def growth(self) -> str:
        return growth(self.scaling)

    @property
    def other_way(self) -> Baseline:
        return baselines.find(self.baseline)

    @property
    def other_version(self) -> str | None:
        name, _, version = self.baseline.partition(":")
        return version if name == "version" else None
