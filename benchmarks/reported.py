"""Scores `xlamin check` on programs written from public reports: python benchmarks/reported.py [CASE ...]

Each program has a patch beside it with a faster form that was found without xlamin. An answer is right if it is a
`run` or `spelling` finding of 2x or more.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from cases import SCRIPTS
from scoreboard import described

LEAST_RATIO = 2


class Reported(NamedTuple):
    report: str  # on GitHub
    function: str


CASES = {
    "telescope_blur": Reported("jax-ml/jax/issues/5227", "misfit"),
    "ocean_columns": Reported("jax-ml/jax/issues/28097", "pressure"),
    "pulse_heights": Reported("jax-ml/jax/issues/12774", "spectrum"),
    "rocket_ascents": Reported("jax-ml/jax/issues/13522", "ascents"),
    "seed_ensemble": Reported("jax-ml/jax/issues/26568", "predict"),
    "burst_denoise": Reported("jax-ml/jax/issues/4379", "merge"),
    "galaxy_pull": Reported("openxla/xla/issues/49131", "pull"),
    "orbital_overlaps": Reported("jax-ml/jax/issues/20952", "overlaps"),
    "tracker_gates": Reported("jax-ml/jax/issues/1737", "distances"),
    "decay_fit": Reported("jax-ml/jax/issues/2302", "improve"),
}


def gain_of_patch(script: Path, function: str) -> str:
    judge, patch = Path(__file__).with_name("check_patch.py"), script.with_suffix(".patch")
    judged = subprocess.run(
        [sys.executable, judge, script, patch, "--function", function], capture_output=True, text=True
    )
    return judged.stdout.split(", ")[1] if judged.returncode == 0 else "it fails"


def main() -> int:
    names, right = sys.argv[1:] or list(CASES), 0
    print("| program | report | its patch gains | `check` says | right | seconds |\n|---|---|--:|---|---|--:|")
    for name in names:
        case, script, start = CASES[name], SCRIPTS / "reported" / f"{name}.py", time.monotonic()
        run = subprocess.run([sys.executable, "-P", "-m", "xlamin", "check", "--json", script], capture_output=True)
        seconds, findings = time.monotonic() - start, json.loads(run.stdout)["findings"]
        is_right = any(each["kind"] in ("run", "spelling") and each["ratio"] >= LEAST_RATIO for each in findings)
        right += is_right
        link = f"[{case.report.replace('/issues/', ' ')}](https://github.com/{case.report})"
        answer = "; ".join(map(described, findings)) or "no fault"
        cells = (
            name,
            link,
            gain_of_patch(script, case.function),
            answer,
            "yes" if is_right else "**no**",
            f"{seconds:.0f}",
        )
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n{right} of {len(names)}.")
    return 0 if right >= 0.8 * len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
