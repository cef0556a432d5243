"""Describes the machine and the versions that a draft states."""

import json
import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from xlamin.measure.cores import usable_cores
from xlamin.report.record import Environment

# For the commit of each release of JAX, the one of XLA that its third_party/xla/revision.bzl names.
_XLA_COMMITS = Path(__file__).with_name("xla_commits.json")


def _processor() -> str:
    with suppress(OSError):
        fields = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text()))
        extensions = [name for name in ("avx2", "avx512f", "amx_tile") if name in fields.get("flags", "").split()]
        return ", ".join([fields.get("model name", platform.machine()), *extensions])
    return platform.processor() or platform.machine()


def _driver() -> str:
    with suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        return (
            "driver " + subprocess.run(query, capture_output=True, text=True, timeout=10, check=True).stdout.split()[0]
        )
    return ""


def describe(seen_by_worker: dict[str, Any]) -> Environment:
    device = []
    if seen_by_worker["is_absent"]:
        device = [f"compiled for an {seen_by_worker['device']} without one", *seen_by_worker["wheels"]]
    elif seen_by_worker["backend"] != "cpu":
        device = [seen_by_worker["device"], _driver(), seen_by_worker["platform"]]
    cores = usable_cores()
    system = f"{platform.system()} {platform.machine()}"
    versions = seen_by_worker["jax"], seen_by_worker["jaxlib"], seen_by_worker["python"]
    commits = seen_by_worker["jax_commit"], json.loads(_XLA_COMMITS.read_bytes()).get(seen_by_worker["jax_commit"], "")
    return Environment(*versions, system, _processor(), cores, ", ".join(filter(None, device)), *commits)
