"""Runs `xlamin fix` on each case that the installed jax has, judges the patch, and prints a table.

python benchmarks/patches.py [--out DIR] [CASE ...]
"""

import argparse
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from cases import SCRIPTS


class Case(NamedTuple):
    function: str
    least_speedup: float | None  # None if it must get no patch
    jax: str = "0.12"
    judged_with: tuple[str, ...] = ()  # further options of check_patch.py


LONG = "--max-added", "30"  # for a patch that adds a helper
CASES = {
    "carrier_demodulation": Case("_run", 2),
    "gas_dynamics": Case("step", 1.4),
    "image_augment": Case("augment", 4),
    "heat_steps": Case("advance", 20),
    "replay_buffer": Case("collect", 20),
    "episode_store": Case("record", 20),
    "conv_in_loop": Case("encode", 3),
    "mobile_block": Case("classify", 3, judged_with=LONG),
    "shelf_slotting": Case("train_step", 20, judged_with=LONG),
    "turbine_logs": Case("inspect", 20, judged_with=LONG),
    "glucose_memory": Case("train_step", 1.5, judged_with=LONG),
    "rubber_mesh": Case("stresses", 4, judged_with=LONG),
    "pond_gradient": Case("slope", 3, judged_with=(*LONG, "--symptom", "memory")),
    "branch_in_scan": Case("replay", 1.5, judged_with=LONG),
    "reported/ocean_columns": Case("pressure", 3, judged_with=LONG),
    "reported/pulse_heights": Case("spectrum", 1.5, judged_with=LONG),
    "reported/decay_fit": Case("improve", 20, judged_with=LONG),
    "reported/tracker_gates": Case("distances", 3, judged_with=LONG),
    "reported/seed_ensemble": Case("predict", 2, judged_with=LONG),
    "reported/burst_denoise": Case("merge", 3, judged_with=("--max-added", "40")),
    "reported/telescope_blur": Case("misfit", 10, judged_with=("--max-added", "45")),
    "topk_sampling": Case("next_token_probs", 2, "0.10"),
    "captured_jacobian": Case("sensitivities", 3, "0.10", ("--symptom", "compile")),
    "healthy_mlp": Case("train_step", None, "0"),
}


def run_case(name: str, out: Path) -> bool:
    case, script, patch = CASES[name], SCRIPTS / f"{name}.py", out / f"{Path(name).name}.patch"
    start = time.monotonic()
    with patch.open("wb") as diff, patch.with_suffix(".log").open("wb") as log:
        status = subprocess.run(
            [sys.executable, "-P", "-m", "xlamin", "fix", script], stdout=diff, stderr=log
        ).returncode
    seconds = time.monotonic() - start
    if status or case.least_speedup is None:
        passed, verdict = status == 3 and case.least_speedup is None, f"exit status {status}"
    else:
        bounds = "--function", case.function, "--min-speedup", str(case.least_speedup), *case.judged_with
        command = [sys.executable, Path(__file__).with_name("check_patch.py"), script, patch, *bounds]
        judged = subprocess.run(command, capture_output=True, text=True)
        passed, verdict = judged.returncode == 0, (judged.stdout or judged.stderr).strip().splitlines()[-1]
    print(f"| {name} | {version('jax')} | {seconds:.0f} | {'passes' if passed else 'FAILS'}: {verdict} |", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--out", type=Path, default=Path("build/patches"))
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(unknown)}; choose among {', '.join(CASES)}")
    args.out.mkdir(parents=True, exist_ok=True)
    names = args.cases or [name for name, case in CASES.items() if version("jax").startswith(f"{case.jax}.")]
    print("| case | jax | seconds | the judge |\n| --- | --- | --- | --- |")
    passed = [run_case(name, args.out) for name in names]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
