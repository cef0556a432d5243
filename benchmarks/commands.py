"""Runs xlamin and the judge, with the time and memory that they take."""

import contextlib
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from cases import Case

from xlamin.explore.record import Record


class Usage(NamedTuple):
    status: int
    seconds: float
    peak_bytes: int  # resident, summed over the process and all its children, with shared pages counted once


def reduce_command(script: Path, bundle: Path, *options: str) -> list[str]:
    return [sys.executable, "-P", "-m", "xlamin", "reduce", str(script), "-o", str(bundle), "--no-explain", *options]


def forget_measurements() -> None:
    """Keeps an earlier `check` from making the next command look quicker."""
    shutil.rmtree(Record(is_written=False).folder, ignore_errors=True)


def measured(command: list[str], log: Path, environment: dict[str, str] | None = None) -> Usage:
    start, peak = time.monotonic(), 0
    forget_measurements()
    with log.open("w") as file, psutil.Popen(command, stdout=file, stderr=file, env=environment) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(
                    peak, sum(each.memory_full_info().pss for each in [process, *process.children(recursive=True)])
                )
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(1)
    return Usage(process.returncode, time.monotonic() - start, peak)


def judge(bundle: Path, case: Case) -> tuple[bool, str]:
    """By check_bundle.py, which shares no code with xlamin."""
    bounds = ["--symptom", case.symptom, "--max-ops", str(case.most_ops), "--min-ratio", str(case.least_ratio)]
    script = Path(__file__).with_name("check_bundle.py")
    verdict = subprocess.run(
        [sys.executable, str(script), str(bundle), *bounds, *case.judged_with], capture_output=True, text=True
    )
    return verdict.returncode == 0, (verdict.stdout or verdict.stderr).strip().splitlines()[-1]
