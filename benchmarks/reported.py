"""Scores `xlamin check` on programs written from public reports.

python benchmarks/reported.py [--repeats N] [CASE ...]

Each program has a patch beside it with a faster form that was found without xlamin. An answer is right if it is a
`run` or `spelling` finding of 2x or more.
"""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from cases import SCRIPTS
from scoreboard import Answer, answer, parse_arguments, rate, typical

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


def is_right(answer: Answer) -> bool:
    return any(each["kind"] in ("run", "spelling") and each["ratio"] >= LEAST_RATIO for each in answer.findings)


def main() -> int:
    args, everywhere = parse_arguments(__doc__, CASES), []
    print("| program | report | its patch gains | `check` says | right | seconds |\n|---|---|--:|---|--:|--:|")
    for name in args.cases:
        case, script = CASES[name], SCRIPTS / "reported" / f"{name}.py"
        answers = [answer(script) for _ in range(args.repeats)]
        outcomes = [is_right(each) for each in answers]
        everywhere += outcomes
        link = f"[{case.report.replace('/issues/', ' ')}](https://github.com/{case.report})"
        words, seconds = typical(answers, outcomes)
        cells = name, link, gain_of_patch(script, case.function), words, rate(outcomes), seconds
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\nRight in {rate(everywhere)} runs.")
    return 0 if sum(everywhere) >= 0.8 * len(everywhere) else 1


if __name__ == "__main__":
    sys.exit(main())
