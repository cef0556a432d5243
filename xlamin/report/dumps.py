"""Collects the compiler's own files for a repro, from a fresh process."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from xlamin import scratch
from xlamin.baselines.base import Choice
from xlamin.explore.evidence import Result
from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench
from xlamin.measure.profile import without_metadata
from xlamin.report.machine import describe
from xlamin.report.record import Environment
from xlamin.report.upstream import TARGET_CONFIG
from xlamin.symptoms.base import Criterion
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Seen
from xlamin.worker.client import WorkerFailure, without_stack
from xlamin.worker.runner import compiler, device, script

_WANTED = re.compile(r"(before_optimizations|after_optimizations(-buffer-assignment)?)\.txt$")
_CODE = re.compile(r"\.ir-with-opt\.ll$|\.ptx$|obj-file.*\.o$")
_MOST_OUTPUT_LINES = 12
_GONE, _LOOKS = 0.5, 3  # a timed symptom must be gone in so many looks, as one may meet a burst of load


@dataclass
class Dumps:
    environment: Environment
    mlir: str
    hlo: str
    files: dict[str, str]  # by their name in the archive
    code: dict[str, bytes]  # that XLA generated for the suspect's kernels

    @property
    def optimized(self) -> str:
        found = [text for name, text in self.files.items() if re.match(r"slow/.*after_optimizations\.txt", name)]
        return found[-1] if found else "// There is none: XLA did not finish compiling this module.\n"

    @property
    def modules(self) -> dict[str, str]:
        """Returns the suspect's three modules, by their names in a bundle."""
        return {"reduced.mlir": self.mlir, "reduced.hlo": self.hlo, "reduced.optimized.hlo": self.optimized}


def collect(bench: Bench, repro: Repro, *, run_suspect: bool = True) -> Dumps:
    with scratch.folder() as folder:

        def take(wanted: re.Pattern[str], side: str) -> dict[str, bytes]:
            paths = sorted(path for path in folder.iterdir() if wanted.search(path.name))
            taken = {f"{side}/{path.name}": path.read_bytes() for path in paths}
            for path in paths:
                path.unlink()
            return taken

        with bench.trial(repro, fresh=True, dump_to=str(folder)) as trial:
            environment, texts = describe(trial.ask(device.environment)), trial.ask(compiler.texts)
            take(_WANTED, "inputs")
            files = {TARGET_CONFIG: f"{bench.setup.target}\n"} if bench.setup.target else {}
            for side, is_run in (("fast", trial.has_fast), ("slow", run_suspect)):
                take(_CODE, "earlier")
                if is_run:
                    with suppress(WorkerFailure):
                        trial.first_call(side)
                    taken = take(_WANTED, side).items()
                    files |= {name: without_metadata(text.decode(errors="replace")) for name, text in taken}
            code = take(_CODE, "code")
    return Dumps(environment, texts["mlir"], without_metadata(texts["hlo"]), files, code)


def output_of(bench: Bench, repro: Repro) -> str:
    """Returns what the script prints, or nothing if it did not show its fault this time."""
    assert repro.folder
    try:
        printed = bench.ask_apart(script.output_as_main, str(repro.folder.resolve() / "repro.py"))
    except WorkerFailure:
        return ""
    lines = [line.rstrip() for line in without_stack(printed).splitlines() if line.strip()]
    if len(lines) > _MOST_OUTPUT_LINES:
        lines[_MOST_OUTPUT_LINES - 3 : -2] = ["..."]
    return "\n".join(lines) if lines and lines[-1].startswith("REPRODUCED") else ""


def hlo_reproduces(bench: Bench, repro: Repro, criterion: Criterion[Any], seen: Seen, hlo: str) -> bool | None:
    """Returns whether the HLO text shows the symptom when it is imported again, or None if that could not be tried."""
    if bench.setup.target:
        return None
    with suppress(WorkerFailure), criterion.trial(bench, repro, Effort.FRESH) as trial:
        trial.ask(compiler.import_hlo, "imported", text=hlo)
        for _ in range(_LOOKS if criterion.needs_clock and not criterion.needs_first_compilation else 1):
            result = Result(Choice("none"), criterion.compare(trial, "imported", seen))
            if not result.is_usable or result.share_of(seen) < _GONE:
                return True if result.is_usable else None
        return False
    return None
