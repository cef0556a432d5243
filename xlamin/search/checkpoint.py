"""Saves and reads what `--resume` needs, under the bundle's `.work/`."""

from pathlib import Path
from typing import Any, Generic

from msgspec import Struct

from xlamin import storage
from xlamin.explore.fault import Fault
from xlamin.program.graph import Program
from xlamin.program.size import fingerprint
from xlamin.search.check import Marks
from xlamin.search.history import History, Step
from xlamin.symptoms import read_typed
from xlamin.symptoms.verdict import S


class Origin(Struct, frozen=True):
    """Holds what must not have changed for a resume to make sense."""

    script: str
    content: str
    arguments: tuple[str, ...]
    jax: str
    options: dict[str, str]


class StoredStep(Struct, Generic[S]):
    file: str
    seen: S
    seconds: float
    move: str


class Checkpoint(Struct, Generic[S]):
    origin: Origin
    steps: list[StoredStep[S]]
    marks: Marks | None = None  # None until they have been looked for
    rejected: list[str] = []
    trials: int = 0
    finals: int = 0
    seconds: float = 0.0


class Checkpoints:
    """Saves a search's state in a folder, and reads it back.

    A file is written before any that names it, so a kill at any moment leaves a whole state.
    """

    def __init__(self, work: Path) -> None:
        self.work, self.path = work, work / "checkpoint.json"
        self._files: dict[int, tuple[Program, str]] = {}

    def exists(self) -> bool:
        return self.path.exists()

    def start(self, origin: Origin, fault: Fault, seconds: float) -> None:
        storage.write_json(self.work / "fault.json", fault)
        self.save(origin, History([Step(fault.start, fault.seen, seconds)]), None, seconds)

    def save(self, origin: Origin, history: History, marks: Marks | None, seconds: float) -> None:
        steps, rejected = list(map(self._stored, history.steps)), sorted(history.rejected)
        checkpoint = Checkpoint(origin, steps, marks, rejected, history.trials, history.finals, seconds)
        storage.write_json(self.path, checkpoint)

    def _stored(self, step: Step) -> StoredStep[Any]:
        if id(step.program) not in self._files:
            file = f"step-{fingerprint(step.program)}.json"
            storage.write_json(self.work / file, step.program)
            self._files[id(step.program)] = step.program, file
        return StoredStep(self._files[id(step.program)][1], step.seen, step.seconds, step.move)

    def read(self) -> Checkpoint[Any]:
        return read_typed(self.path, Checkpoint, named_in=self.work / "fault.json")

    def fault(self) -> Fault:
        return read_typed(self.work / "fault.json", Fault)

    def step(self, stored: StoredStep[Any]) -> Step:
        program = storage.read_json(self.work / stored.file, Program)
        self._files[id(program)] = program, stored.file
        return Step(program, stored.seen, stored.seconds, stored.move)

    def history(self) -> History:
        stored = self.read()
        return History(list(map(self.step, stored.steps)), set(stored.rejected), stored.trials, stored.finals)
