"""Whether `xlamin check`, with no hint, gives each case's known truth on the installed jax.

python benchmarks/scoreboard.py [--repeats N] [CASE ...]
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from cases import SCRIPTS

HEALTHY = ""


class Truth(NamedTuple):
    """Gives the kind of finding on each release, or None where it is not known and so is not scored.

    `lines` hold the ops at fault, or the jit and the argument to change. They are model-labelled from each script's
    source. A fault that is spread over a whole function has none, and nor has a file of IR.
    """

    on_0_10: str | None
    on_0_12: str | None
    lines: tuple[int, ...] = ()


TRUTHS = {
    "gas_dynamics.py": Truth("run", "run"),
    "carrier_demodulation.py": Truth("run", "run", (22, 23)),
    "topk_sampling.py": Truth("run", None, (30, 31)),
    "legendre_table.py": Truth("run", "run", (14, 15, 27)),
    "volume_smoothness.py": Truth("run", "run", (19,)),
    "conv_in_loop.py": Truth("run", "run", (31,)),
    "deep_decoder.py": Truth("run", None, (31,)),
    "branch_in_scan.py": Truth("run", "run", (15,)),
    "captured_jacobian.py": Truth("compile", None, (14, 19)),
    "automaton_gather_compile.py": Truth("compile", None, (15,)),
    "wrong_bond_lengths.py": Truth("mismatch", None, (17,)),
    "crash_high_rank_reduce.py": Truth("crash", None, (13,)),
    "recompile_projection.py": Truth("recompile", "recompile", (16, 20)),
    "recompile_static_config.py": Truth("recompile", "recompile", (20, 37)),
    "image_augment.py": Truth(None, "run", (19, 21, 29)),
    "heat_steps.py": Truth(None, "run", (12, 13)),
    "snake_arm.py": Truth("run", "compile"),
    "rank_metrics.py": Truth("run", None, (18,)),
    "mobile_block.py": Truth("run", "run", (17,)),
    "volume_upsample.hlo": Truth("run", "run"),
    "survey_crosstabs.py": Truth("memory", "memory", (14, 15)),
    "replay_buffer.py": Truth(None, "run", (25, 26, 27)),
    "episode_store.py": Truth("donation", "donation", (19, 24)),
    "recompile_committed.py": Truth("recompile", "recompile", (25, 40, 47)),
    "expert_router.py": Truth("mismatch", "mismatch", (25, 26, 27)),
    "sampler_top_level.py": Truth("run", "run", (17,)),
    "sharded/pmap_training.py": Truth("run", "run", (24,)),
    "satellite_tiles.py": Truth("recompile", "recompile", (30,)),
    "sharded/sharded_forecast.py": Truth("mismatch", HEALTHY, (24, 25)),
    "sharded/ring_adjoint.py": Truth("crash", "crash", (15, 21)),
    "rank_by_digits.mlir": Truth("crash", HEALTHY),
    "river_windows.py": Truth("unjitted", "unjitted", (11,)),
    "supermarket_queues.py": Truth("callback", "callback", (11,)),
    "orchard_policy.py": Truth(None, "run", (10,)),
    "shelf_slotting.py": Truth(None, "run", (16, 17, 18)),
    "turbine_logs.py": Truth(None, "spelling", (14, 26)),
    "glucose_memory.py": Truth(None, "spelling", (16,)),
    "rubber_mesh.py": Truth(None, "spelling", (24,)),
    "pond_gradient.py": Truth("spelling", "spelling", (18,)),
    "sharded/weld_inspection.py": Truth(None, "run", (22,)),
    "tariff_catalogue.py": Truth(None, "compile", (28,)),
    "algae_field.py": Truth("memory", None, (28,)),
    "pollen_pyramid.py": Truth("crash", None, (17,)),
    "loan_accrual.py": Truth("mismatch", None, (20,)),
    "tide_gauge.py": Truth("mismatch", None, (23, 24)),
    "healthy_mlp.py": Truth(HEALTHY, HEALTHY),
    "sharded/healthy_data_parallel.py": Truth(HEALTHY, HEALTHY),
    "traps/mean_age.py": Truth(HEALTHY, HEALTHY),
    "traps/gram_modes.py": Truth(HEALTHY, HEALTHY),
    "one_matmul.py": Truth(HEALTHY, HEALTHY),
    "ecosystem/diffrax_oscillator.py": Truth(HEALTHY, HEALTHY),
    "ecosystem/equinox_classifier.py": Truth(HEALTHY, HEALTHY),
    "ecosystem/spectral_regression.py": Truth(HEALTHY, HEALTHY),
}
NEED_A_HINT = {
    "hmm_filter.py": "--baseline version:previous",
    "small_matrix_scan_upgrade.py": "--baseline version:0.4.31",
    "order_queue_scan.py": "--against replay_prefetched",
    "gpu/route_restocking.py": "--target h100",
    "gpu/phase_locking.py": "--target h100",
}


class Answer(NamedTuple):
    """What one run of `check` said."""

    status: int
    findings: list[dict]
    is_complete: bool
    seconds: float

    @property
    def words(self) -> str:
        without_findings = {3: "nothing", 4: "could not tell"}.get(self.status, f"exit status {self.status}")
        return "; ".join(map(described, self.findings)) or without_findings


def answer(script: Path) -> Answer:
    command, start = [sys.executable, "-P", "-m", "xlamin", "check", "--json", str(script)], time.monotonic()
    run = subprocess.run(command, capture_output=True, text=True)
    said = json.loads(run.stdout) if run.returncode in (0, 3, 4) else {"findings": [], "complete": False}
    return Answer(run.returncode, said["findings"], said["complete"], time.monotonic() - start)


def described(finding: dict) -> str:
    ratio = f" {finding['ratio']:.1f}x against {finding['baseline'].partition(':')[0]}" if finding["ratio"] else ""
    return finding["kind"] + ratio + (f", line {finding['line']}" if finding["line"] else "")


def is_right(answer: Answer, script: str, kind: str, lines: tuple[int, ...] = ()) -> bool:
    """Returns whether one finding is of this kind and, if lines are given, at one of those in the script."""
    if kind == HEALTHY:  # a program with no fault may still gain from the compilation cache
        return answer.is_complete and all(each["kind"] == "cache" for each in answer.findings)
    of_kind = [each for each in answer.findings if each["kind"] == kind]
    if not lines:
        return bool(of_kind)
    return any(each["line"] in lines and Path(each["file"]).name == Path(script).name for each in of_kind)


def rate(outcomes: list[bool]) -> str:
    words = f"{sum(outcomes)} of {len(outcomes)}"
    return words if all(outcomes) else f"**{words}**"


def typical(answers: list[Answer], outcomes: list[bool]) -> tuple[str, str]:
    """Returns the words of a run with the commoner outcome, a wrong one in a tie, and the median of the seconds."""
    shown = answers[outcomes.index(2 * sum(outcomes) > len(outcomes))]
    return shown.words, f"{statistics.median(each.seconds for each in answers):.0f}"


def parse_arguments(description: str, cases: Collection[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", default=list(cases), metavar="CASE")
    parser.add_argument("--repeats", type=int, default=1, metavar="N", help="runs of each case, for a rate")
    args = parser.parse_args()
    if unknown := [name for name in args.cases if name not in cases]:
        parser.error(f"no such case: {', '.join(unknown)}")
    if args.repeats < 1:
        parser.error("--repeats must be 1 or more")
    return args


def main() -> int:
    args = parse_arguments(__doc__, TRUTHS)
    column = 0 if version("jax").startswith("0.10") else 1
    by_kind, by_line, faulty, healthy = [], [], [], []
    print("| case | truth | `check` says | right kind | and line | seconds |\n|---|---|---|--:|--:|--:|")
    for script in args.cases:
        if (kind := TRUTHS[script][column]) is None:
            continue
        lines = TRUTHS[script].lines if kind else ()
        answers = [answer(SCRIPTS / script) for _ in range(args.repeats)]
        has_kind = [is_right(each, script, kind) for each in answers]
        has_both = [is_right(each, script, kind, lines) for each in answers]
        (faulty if kind else healthy).extend(has_both)
        by_kind += has_kind if kind else []
        by_line += has_both if lines else []
        truth = f"{kind}, line {' or '.join(map(str, lines))}" if lines else kind or "healthy"
        words, seconds = typical(answers, has_both)
        cells = script, truth, words, rate(has_kind), rate(has_both) if lines else "-", seconds
        print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\njax {version('jax')}, in runs: the right kind in {rate(by_kind)} on faulty cases,", end=" ")
    print(f"with the right line in {rate(by_line)} that have one, and no fault in {rate(healthy)} on healthy cases.")
    print("Not scored, as they need a hint:", ", ".join(f"{name} ({hint})" for name, hint in NEED_A_HINT.items()))
    return 0 if all(healthy) and sum(faulty) >= 0.9 * len(faulty) else 1


if __name__ == "__main__":
    sys.exit(main())
