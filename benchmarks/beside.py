"""Reduces each case with an earlier commit and then with this checkout, and compares their times and sizes.

python benchmarks/beside.py [--commit HASH] [--out DIR] [CASE ...]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

from cases import CASES, Case
from commands import measured, reduce_command
from run import row, run_case, tables

FIRST_RELEASE = "37cd4d3"
ITS_CASES = (
    *("gas_dynamics", "carrier_demodulation", "topk_sampling", "conv_in_loop", "legendre_table", "volume_smoothness"),
    *("deep_decoder", "deep_decoder_40", "flax_transformer", "branch_in_scan", "order_queue_scan"),
    *("captured_jacobian", "automaton_gather_compile", "wrong_bond_lengths", "crash_high_rank_reduce"),
)


def check_out(commit: str, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", Path(__file__).parents[1], folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", commit], check=True)
    return folder.resolve()


def run_earlier(case: Case, bundle: Path, checkout: Path) -> tuple[float, int] | None:
    """Its seconds and ops, if it confirmed a bundle."""
    shutil.rmtree(bundle, ignore_errors=True)
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    usage = measured(reduce_command(case.path, bundle, *case.options), bundle.with_suffix(".log"), environment)
    return None if usage.status else (usage.seconds, json.loads((bundle / "report.json").read_text())["ops"]["reduced"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=ITS_CASES)
    parser.add_argument("--commit", default=FIRST_RELEASE)
    parser.add_argument("--out", type=Path, default=Path("build/beside"))
    args = parser.parse_args()
    checkout, results, shares = check_out(args.commit, args.out / "checkout"), {}, []
    print(row("case", "seconds then", "now", "ops then", "now"), row(*["---"] * 5), sep="\n")
    for name in args.cases:
        then = run_earlier(CASES[name], args.out / f"{name}-then", checkout)
        results[name] = result = run_case(CASES[name], args.out / name, with_peers=False)
        (args.out / f"{name}.json").write_text(json.dumps(result))
        if then and "report" in result:
            now = result["seconds"], result["report"]["ops"]["reduced"]
            shares.append((now[0] / then[0], now[1] / then[1]))
            print(row(name, f"{then[0]:.0f}", f"{now[0]:.0f}", then[1], now[1]), flush=True)
    seconds, ops = map(geometric_mean, zip(*shares))
    print(f"\nGeometric means: {seconds:.2f} of the time, at {ops:.2f} of the ops.\n\n{tables(results)}")
    return 0 if seconds <= 0.75 and ops <= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
