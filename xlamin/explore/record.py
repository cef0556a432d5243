"""Keeps what `check` measured for an hour, so that `fix` and `reduce` need not measure it again.

A file holds the names of baselines, the ids of ops, and costs. Its name is a hash of the module, so no value of the
user's is stored.
"""

import hashlib
import platform
import time
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from msgspec import Struct

from xlamin import storage
from xlamin.errors import XlaminError
from xlamin.explore.evidence import Evidence, Result
from xlamin.program.comparison import Setup
from xlamin.program.graph import Program, variables
from xlamin.program.size import fingerprint

_KEPT_SECONDS = 3600  # beyond that, the machine's load may well have changed
_SAME_COST = 2.0  # a module whose cost has changed by more has other values, which may bring another fault


class _Stored(Struct):
    cost: float  # of the suspect
    results: list[Result]


@dataclass
class Record:
    """Hands out the evidence for each program, and stores it between commands.

    `check` measures anew and writes. The other commands only read.
    """

    is_written: bool
    folder: Path = field(default_factory=lambda: storage.cache_folder() / "measurements")
    reused: int = 0  # results that were read
    _evidence: dict[Path, tuple[float, Evidence]] = field(default_factory=dict)

    def evidence(self, program: Program, setup: Setup, symptom: str, cost: float) -> Evidence:
        """Returns what is known of the program, whose cost is now this."""
        path = self.folder / f"{_key(program, setup, symptom)}.json"
        evidence = Evidence() if self.is_written else Evidence(self._read(path, cost))
        self._evidence[path] = cost, evidence
        return evidence

    def _read(self, path: Path, cost: float) -> list[Result]:
        with suppress(OSError, XlaminError):  # it is only measured again
            if _is_recent(path):
                stored = storage.read_json(path, _Stored)
                if stored.cost / _SAME_COST < cost < stored.cost * _SAME_COST:
                    self.reused += len(stored.results)
                    return stored.results
        return []

    @property
    def words(self) -> list[str]:
        """Returns what to tell the user, if anything was read."""
        count = "1 measurement" if self.reused == 1 else f"{self.reused} measurements"
        return [f"Using {count} that xlamin check has just made of the same program"] if self.reused else []

    def save(self) -> None:
        """Writes the timings, and removes the files that have grown old. A failure's message could quote a value."""
        if not self.is_written:
            return
        with suppress(OSError):  # a cache that cannot be written costs only time
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            for path in self.folder.glob("*.json"):
                if not _is_recent(path):
                    path.unlink()
            for path, (cost, evidence) in self._evidence.items():
                if results := [each for each in evidence if each.seen]:
                    storage.write_json(path, _Stored(cost, results))


def _is_recent(path: Path) -> bool:
    return 0 <= time.time() - path.stat().st_mtime < _KEPT_SECONDS


def _key(program: Program, setup: Setup, symptom: str) -> str:
    roles = [(each.captured, each.donated, each.sharding) for each in program.inputs]
    module = fingerprint(program, structure_only=True), [var.id for var in variables(program)], roles
    releases = [version(name) for name in ("xlamin", "jax", "jaxlib")]
    return hashlib.sha256(repr((module, setup, symptom, releases, platform.node())).encode()).hexdigest()[:32]
