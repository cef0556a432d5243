"""One run of the user's script in a new process, with or without a patch. No file of the user's is touched."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from xlamin import storage
from xlamin.capture.target import Target
from xlamin.fix.instructions import Instructions
from xlamin.measure.budget import Budget, OutOfTime
from xlamin.worker.forkserver import child_environment
from xlamin.worker.process import Child


class Calls(Struct):
    """Those of one function with one signature."""

    function: str
    is_transformed: bool = False  # by grad or vmap; a gradient is a forward call and a backward one
    count: int = 0
    seconds: float = 0.0  # of one
    compile_seconds: float = 0.0
    bytes: int = 0
    compared: int = 0  # calls whose results were stored or compared
    differing: float = 0.0  # the largest share of the elements of a result


class Rehearsal(Struct):
    calls: dict[str, Calls] = {}  # under a key that is the same in each run
    failure: str = ""  # how the script ended, if badly
    was_stopped: bool = False

    def of(self, function: str) -> dict[str, Calls]:
        return {key: calls for key, calls in self.calls.items() if calls.function == function}


@dataclass
class Stage:
    folder: Path
    platform: str | None
    budget: Budget
    runs: int = 0

    def run(self, instructions: Instructions, contents: Mapping[Path, bytes] | None = None) -> Rehearsal:
        """`contents` take the place of those files' own."""
        self.budget.check()
        self.runs += 1
        instructions = replace(instructions, target=self.patched(instructions.target, contents or {}))
        environment = os.environ | child_environment(self.platform)
        environment.setdefault("MPLBACKEND", "agg")  # a plot window would wait for a click
        (index := self.folder / "rehearsal.json").unlink(missing_ok=True)
        command = [sys.executable, "-P", "-m", "xlamin.fix.child", msgspec.json.encode(instructions).decode()]
        with Child([*command, str(index)], subprocess.DEVNULL, environment=environment) as child:
            if (status := child.wait(self.budget.left)) is None:
                raise OutOfTime
        rehearsal = storage.read_json(index, Rehearsal) if index.exists() else Rehearsal()
        if status:
            rehearsal.failure = signal.Signals(-status).name if status < 0 else f"exit status {status}"
        return rehearsal

    def patched(self, target: Target, contents: Mapping[Path, bytes]) -> Target:
        substitutes = []
        for number, (path, content) in enumerate(contents.items()):
            (copy := self.folder / f"patched-{number}").write_bytes(content)
            substitutes.append((str(path), str(copy)))
        return replace(target, substitutes=tuple(substitutes))
