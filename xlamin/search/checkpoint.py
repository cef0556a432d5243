"""What `--resume` needs, under the bundle's `.work/`."""

from pathlib import Path

from msgspec import Struct

from xlamin import storage
from xlamin.program.graph import Program
from xlamin.program.size import fingerprint
from xlamin.search.search import Search, Step
from xlamin.symptoms.base import Evidence
from xlamin.triage.findings import Fault


class Origin(Struct, frozen=True):
    """What must not have changed for a resume to make sense."""

    script: str
    content: str
    arguments: tuple[str, ...]
    jax: str
    options: dict[str, str]


class StoredStep(Struct):
    file: str
    evidence: Evidence
    seconds: float
    move: str


class Checkpoint(Struct):
    origin: Origin
    steps: list[StoredStep] = []
    tried: list[str] = []
    trials: int = 0
    seconds: float = 0.0


class Checkpoints:
    """A file is written before any that names it, so a kill at any moment leaves a whole state."""

    def __init__(self, work: Path) -> None:
        self.work, self.path = work, work / "checkpoint.json"
        self._files: dict[int, tuple[Program, str]] = {}

    def exists(self) -> bool:
        return self.path.exists()

    def start(self, origin: Origin, fault: Fault, seconds: float) -> None:
        storage.write_json(self.work / "fault.json", fault)
        storage.write_json(
            self.path, Checkpoint(origin, [self._stored(Step(fault.start, fault.evidence, seconds))], seconds=seconds)
        )

    def save(self, origin: Origin, search: Search) -> None:
        steps, seconds = list(map(self._stored, search.history)), search.earlier_seconds + search.budget.spent
        storage.write_json(self.path, Checkpoint(origin, steps, sorted(search.tried), search.trials, seconds))

    def _stored(self, step: Step) -> StoredStep:
        if id(step.program) not in self._files:
            file = f"step-{fingerprint(step.program)}.json"
            storage.write_json(self.work / file, step.program)
            self._files[id(step.program)] = step.program, file
        return StoredStep(self._files[id(step.program)][1], step.evidence, step.seconds, step.move)

    def read(self) -> Checkpoint:
        return storage.read_json(self.path, Checkpoint)

    def fault(self) -> Fault:
        return storage.read_json(self.work / "fault.json", Fault)

    def step(self, stored: StoredStep) -> Step:
        program = storage.read_json(self.work / stored.file, Program)
        self._files[id(program)] = program, stored.file
        return Step(program, stored.evidence, stored.seconds, stored.move)
