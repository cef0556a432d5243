"""report.json: all that the draft and the page are made from."""

from pathlib import Path

from msgspec import Struct

from xlamin import baselines, storage
from xlamin.errors import XlaminError
from xlamin.explain.culprits import Culprit
from xlamin.explain.versions import Verdict
from xlamin.explain.workarounds import Workaround
from xlamin.measure.profile import Kernel
from xlamin.program.comparison import Setup
from xlamin.symptoms import SYMPTOMS
from xlamin.symptoms.base import Evidence
from xlamin.worker.environments import check_name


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


class Report(Struct, omit_defaults=True):
    symptom: str
    baseline: str
    function: str
    ops: Ops
    ratio: Ratios
    trials: int
    seconds: float
    confirmed: bool
    setup: Setup
    original: Evidence
    reduced: Evidence
    progress: list[tuple[float, int]] = []  # seconds and ops at each accepted step
    kinds: list[str] = []  # the ops that the reduced program is about
    test: str = ""
    environment: Environment | None = None
    hlo_reproduces: bool | None = None
    culprits: list[Culprit] | None = None
    culprit_search: str = ""
    kernels: list[Kernel] = []
    original_kernels: list[Kernel] = []
    observations: list[str] = []
    workarounds: list[Workaround] = []
    versions: dict[str, Verdict] | None = None
    boundaries: dict[str, str] = {}  # first_bad, first_bad_original and first_fixed

    @classmethod
    def read(cls, path: Path) -> "Report":
        report = storage.read_json(path, cls)
        report.validate(path)
        return report

    def validate(self, path: Path) -> None:
        """What the types alone do not rule out."""
        try:
            baselines.find(self.baseline)
            for name in [*(self.versions or {}), *([self.environment.jax] if self.environment else [])]:
                check_name(name)
            timed = SYMPTOMS[self.symptom].timed
        except (XlaminError, KeyError):
            timed = None
        figures = self.reduced.ratio, self.reduced.low, self.reduced.high, self.reduced.fast, self.reduced.gap
        if timed is None or (timed and self.confirmed and not all(figures)):
            raise XlaminError(f"{path} is damaged, or was written by a newer xlamin. Restore it, or upgrade xlamin.")

    @property
    def other_version(self) -> str | None:
        name, _, version = self.baseline.partition(":")
        return version if name == "version" else None
