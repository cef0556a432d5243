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
    symptom: str = "run"
    is_unsafe: bool = False  # it needs --unsafe-fixes


# orchard_policy is not here: the judge makes eight calls in a process, and does not survive so many long ones.
CASES = {
    "carrier_demodulation": Case("_run", 2),
    "gas_dynamics": Case("step", 1.4),
    "image_augment": Case("augment", 4),
    "heat_steps": Case("advance", 20),
    "replay_buffer": Case("collect", 20),
    "conv_in_loop": Case("encode", 3),
    "mobile_block": Case("classify", 3),
    "shelf_slotting": Case("train_step", 20),
    "pond_gradient": Case("slope", 3, symptom="memory"),
    "libraries/fringe_posterior": Case("advance", 2, "0.12.1"),
    "episode_store": Case("record", 20, is_unsafe=True),
    "turbine_logs": Case("inspect", 20, is_unsafe=True),
    "glucose_memory": Case("train_step", 1.5, is_unsafe=True),
    "rubber_mesh": Case("stresses", 4, is_unsafe=True),
    "branch_in_scan": Case("replay", 1.5, is_unsafe=True),
    "reported/decay_fit": Case("improve", 20, is_unsafe=True),
    "reported/tracker_gates": Case("distances", 3, is_unsafe=True),
    "reported/seed_ensemble": Case("predict", 2, is_unsafe=True),
    "topk_sampling": Case("next_token_probs", 2, "0.10"),
    "captured_jacobian": Case("sensitivities", 3, "0.10", "compile"),
    "healthy_mlp": Case("train_step", None, "0"),
}


def run_case(name: str, out: Path) -> bool:
    case, script, patch = CASES[name], SCRIPTS / f"{name}.py", out / f"{Path(name).name}.patch"
    start = time.monotonic()
    with patch.open("wb") as diff, patch.with_suffix(".log").open("wb") as log:
        flags = ["--unsafe-fixes"] if case.is_unsafe else []
        fix = [sys.executable, "-P", "-m", "xlamin", "fix", script, *flags]
        status = subprocess.run(fix, stdout=diff, stderr=log).returncode
    seconds = time.monotonic() - start
    if status or case.least_speedup is None:
        passed, verdict = status == 3 and case.least_speedup is None, f"exit status {status}"
    else:
        bounds = "--function", case.function, "--min-speedup", str(case.least_speedup), "--symptom", case.symptom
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
    names = args.cases or [name for name, case in CASES.items() if f"{version('jax')}.".startswith(f"{case.jax}.")]
    print("| case | jax | seconds | the judge |\n| --- | --- | --- | --- |")
    passed = [run_case(name, args.out) for name in names]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
