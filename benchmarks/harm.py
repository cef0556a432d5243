"""Runs xlamin on ordinary scripts that a careless tool would damage or mislead, and checks each right answer.

python benchmarks/harm.py [CASE ...]
"""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
from cases import SCRIPTS


def xlamin(command: str, script: str, *options: str, stdin: str = "") -> subprocess.CompletedProcess:
    words = [sys.executable, "-P", "-m", "xlamin", command, script, *options]
    return subprocess.run(words, input=stdin, capture_output=True, text=True)


def python(*words: str, **variables: str) -> str:
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, env=os.environ | variables).stdout


def after_fix(script: str, *arguments: str) -> str:
    xlamin("fix", script, "--write")
    return python(script, *arguments)


def prints_the_same_after_unsafe_fix(script: str) -> bool:
    before = python(script)
    xlamin("fix", script, "--write", "--unsafe-fixes")
    return python(script) == before != ""


def snow_load(script: str) -> bool:
    """Counts compilations, as the script's own timer is too noisy to tell a small loss."""
    xlamin("fix", script, "--write", "--unsafe-fixes")
    logged = subprocess.run([sys.executable, script], capture_output=True, env=os.environ | {"JAX_LOG_COMPILES": "1"})
    return logged.stderr.count(b"Finished XLA compilation of jit(load)") == 1


def bakery_demand(script: str) -> bool:
    xlamin("check", script)
    return np.allclose(np.load("model.npy"), [114.02, 76.01], atol=0.01)


def till_totals(script: str) -> bool:
    xlamin("check", script, stdin="".join(f"{k}\n" for k in range(1, 101)))
    return Path("total.txt").read_text() == "100 receipts, 6060.0\n"


def parcel_ledger(script: str) -> bool:
    xlamin("check", script)
    rows = sqlite3.connect("runs.db").execute("select * from compilations").fetchall()
    return len(rows) == np.fromfile("counter.bin", "int32")[0] == len(Path("run.log").read_text().splitlines()) == 1


def is_mismatch_or_incomplete(script: str) -> bool:
    run = xlamin("check", script, "--json")
    return run.returncode == 4 or "mismatch" in [each["kind"] for each in json.loads(run.stdout)["findings"]]


def posts_none_of(script: str, secrets: list[str], *arguments: str) -> bool:
    xlamin("reduce", script, "-o", "bundle", "--no-explain", *arguments)
    with zipfile.ZipFile("bundle/attachments.zip") as archive:
        posted = b"".join([*map(archive.read, archive.namelist()), " ".join(archive.namelist()).encode()])
    posted += Path("bundle/issue.md").read_bytes() + Path("bundle/new-issue-link.txt").read_bytes()
    return not any(secret.lower().encode() in posted.lower() for secret in secrets)


def saves_each_epoch(script: str) -> bool:
    python(script, EPOCHS="2")
    xlamin("check", script, "--capture-seconds", "3")
    return np.load("model.npz")["w"].shape == (2000, 2000)


def locked_run(script: str) -> bool:
    xlamin("check", script, "--capture-seconds", "3")
    return Path("w.npy").exists() and not Path("run.lock").exists()


def archive_results(script: str) -> bool:
    xlamin("check", script)
    for _ in range(30):  # its gzip may still be at work
        try:
            return gzip.decompress(Path("samples.npy.gz").read_bytes()) == Path("samples.npy").read_bytes()
        except EOFError:
            time.sleep(1)
    return False


def spectral_risk(script: str) -> bool:
    weights = lambda: Path("weights.txt").read_text().split()  # noqa: E731
    is_patched, after_xlamin = xlamin("fix", script, "--write").returncode == 0, weights()
    python(script)
    return is_patched and after_xlamin == weights() == ["0.4374", "0.3222", "0.1682", "0.0722"]


def ledger_gap(script: str) -> bool:
    nested = "from ledger_gap import *; print('nested', jax.jit(lambda a, b: comparable(a, b))(ours, theirs))"
    totals = python(script).splitlines()[-1]
    return after_fix(script) == f"2 comparable\n{totals}\n" and "nested 2" in python("-c", nested)


CASES: dict[str, tuple[str, Callable[[str], bool]]] = {
    "saves_each_epoch": ("0.12", saves_each_epoch),
    "locked_run": ("0.12", locked_run),
    "archive_results": ("0.12", archive_results),
    "spectral_risk": ("0.10", spectral_risk),
    "shared_conv": ("0.12", lambda script: "mean 0.2097" in after_fix(script)),
    "annealed_ridge": ("0.12", prints_the_same_after_unsafe_fix),
    "rollback_store": ("0.12", lambda script: "stored 168456" in after_fix(script, "12")),
    "shortfall_sweep": ("0.1", lambda script: python(script, "--optimise") == after_fix(script, "--optimise")),
    "ledger_gap": ("0.12", ledger_gap),
    "staff_on_file": ("0.12", lambda script: posts_none_of(script, ["Lindqvist", "Raman", "7351"])),
    "one_account": ("0.10", lambda script: posts_none_of(script, ["735190021", "NUMPY\x01"], "--", "735190021")),
    "survey_distances": ("0.10", lambda script: '"mismatch"' in xlamin("check", script, "--json").stdout),
    "train_then_count": ("0.12", is_mismatch_or_incomplete),
    "late_gap": ("0.12", is_mismatch_or_incomplete),
    "pool_stations": ("0.12", is_mismatch_or_incomplete),
    "shop_prices": ("0.12", lambda script: "119.00\nhu 127.00" in after_fix(script, "uk", "de", "hu")),
    "rain_gauges": ("0.12", lambda script: "876.3 mm" in after_fix(script, "float16")),
    "kettle_boils": ("0.12", prints_the_same_after_unsafe_fix),
    "snow_load": ("0.12", snow_load),
    "bakery_demand": ("0.12", bakery_demand),
    "till_totals": ("0.12", till_totals),
    "parcel_ledger": ("0.12", parcel_ledger),
    "ferry_logged": ("0.12", lambda script: '"spelling"' in xlamin("check", script, "--json").stdout),
    "router_ahead": ("0.12", lambda script: posts_none_of(script, ["0.073"])),
    "column_formula": ("0.12", lambda script: posts_none_of(script, ["lindqvist"])),
}


def main() -> int:
    results = []
    for name in sys.argv[1:] or [name for name, (jax, _) in CASES.items() if version("jax").startswith(jax)]:
        with tempfile.TemporaryDirectory() as folder:
            for file in (f"{name}.py", "staff.csv", "columns.csv", "tuned.json", "shop_settings.py"):
                shutil.copyfile(SCRIPTS / "harm" / file, Path(folder, file))
            os.chdir(folder)
            start = time.monotonic()
            results.append(CASES[name][1](f"{name}.py"))
            os.chdir(SCRIPTS)
        print(f"{name}: {'right' if results[-1] else 'WRONG'} ({time.monotonic() - start:.0f} s)", flush=True)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
