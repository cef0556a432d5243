"""Runs `xlamin compare` on pairs of scripts whose right verdicts are known, and on a script against its renamed copy.

python benchmarks/edits.py [--selves N] [PAIR ...]
"""

import argparse
import importlib.util
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import SCRIPTS
from robustness import load

# The right answers for the results and for the speed, and the line of a difference. An empty one allows any.
PAIRS = {
    "wind_yield": ("same", "faster", None),
    "tile_slopes": ("same", "faster", None),
    "bus_fares": ("same", "faster", None),
    "rent_model": ("same unknown", "faster", None),
    "bakery_orders": ("differ", "faster", 26),
    "house_prices": ("differ", "", 24),
    "worst_losses": ("differ", "", 10),
    "meter_errors": ("differ unknown", "", None),
    "nearest_depot": ("same unknown", "slower", None),
    "snow_load": ("same", "slower", None),
}


def compared(old: Path, new: Path) -> tuple[dict, float]:
    """Returns the verdicts, and the seconds that the command took beyond the two runs."""
    start = time.monotonic()
    run = subprocess.run([sys.executable, "-P", "-m", "xlamin", "compare", "--json", old, new], capture_output=True)
    verdicts = json.loads(run.stdout)
    return verdicts, time.monotonic() - start - sum(sum(each.values()) for each in verdicts["time"].values())


def is_right(name: str) -> bool:
    results, speed, line = PAIRS[name]
    verdicts, seconds = compared(SCRIPTS / "edits" / f"{name}.py", SCRIPTS / "edits" / f"{name}.after.py")
    lines = [each["line"] for each in verdicts["functions"] if each["line"]] or [None]
    right = verdicts["results"] in results.split() and speed in ("", verdicts["speed"]) and line in lines
    print(
        f"| {name} | {verdicts['results']} | {verdicts['speed']} | {seconds:.0f} | {'' if right else 'WRONG'}",
        flush=True,
    )
    return right


def selves(count: int) -> bool:
    """Every other run is against a copy with other names and comments. One core is busy half of the time."""
    script, same = SCRIPTS / "edits" / "house_prices.py", 0
    with tempfile.TemporaryDirectory() as folder, load(True):
        renamed = Path(folder, "renamed.py")
        renamed.write_text("# A copy.\n" + re.sub(r"\b(step|predict|houses)\b", r"my_\1", script.read_text()))
        for number in range(count):
            verdicts, _ = compared(script, renamed if number % 2 else script)
            same += verdicts["results"] == verdicts["speed"] == "same"
    print(f"Against itself under load, a script is the same on both counts in {same} runs of {count}.")
    return same == count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="*", metavar="PAIR")
    parser.add_argument("--selves", type=int, default=20)
    options = parser.parse_args()
    names = options.pairs or [name for name in PAIRS if name != "rent_model" or importlib.util.find_spec("flax")]
    print("| pair | results | speed | seconds beyond the two runs |\n| --- | --- | --- | --: |")
    return int(not all([*map(is_right, names), selves(options.selves)]))


if __name__ == "__main__":
    sys.exit(main())
