"""Whether `xlamin check`, with no hint, gives each case's known truth on the installed jax.

python benchmarks/scoreboard.py [CASE ...]
"""

import json
import subprocess
import sys
import time
from importlib.metadata import version
from typing import NamedTuple

from cases import SCRIPTS

HEALTHY = ""


class Truth(NamedTuple):
    """The kind of finding on each release. None where it is not known, and so is not scored."""

    on_0_10: str | None
    on_0_12: str | None


TRUTHS = {
    "gas_dynamics.py": Truth("run", "run"),
    "carrier_demodulation.py": Truth("run", "run"),
    "topk_sampling.py": Truth("run", None),
    "legendre_table.py": Truth("run", "run"),
    "volume_smoothness.py": Truth("run", "run"),
    "conv_in_loop.py": Truth("run", "run"),
    "deep_decoder.py": Truth("run", None),
    "branch_in_scan.py": Truth("run", "run"),
    "captured_jacobian.py": Truth("compile", None),
    "automaton_gather_compile.py": Truth("compile", None),
    "wrong_bond_lengths.py": Truth("mismatch", None),
    "crash_high_rank_reduce.py": Truth("crash", None),
    "recompile_projection.py": Truth("recompile", "recompile"),
    "recompile_static_config.py": Truth("recompile", "recompile"),
    "image_augment.py": Truth(None, "run"),
    "heat_steps.py": Truth(None, "run"),
    "snake_arm.py": Truth("run", "compile"),
    "rank_metrics.py": Truth("run", None),
    "mobile_block.py": Truth("run", "run"),
    "volume_upsample.hlo": Truth("run", "run"),
    "survey_crosstabs.py": Truth("memory", "memory"),
    "replay_buffer.py": Truth(None, "run"),
    "episode_store.py": Truth("donation", "donation"),
    "recompile_committed.py": Truth("recompile", "recompile"),
    "expert_router.py": Truth("mismatch", "mismatch"),
    "sampler_top_level.py": Truth("run", "run"),
    "sharded/pmap_training.py": Truth("run", "run"),
    "satellite_tiles.py": Truth("recompile", "recompile"),
    "sharded/sharded_forecast.py": Truth("mismatch", HEALTHY),
    "sharded/ring_adjoint.py": Truth("crash", "crash"),
    "rank_by_digits.mlir": Truth("crash", HEALTHY),
    "river_windows.py": Truth("unjitted", "unjitted"),
    "supermarket_queues.py": Truth("callback", "callback"),
    "orchard_policy.py": Truth(None, "run"),
    "shelf_slotting.py": Truth(None, "run"),
    "turbine_logs.py": Truth(None, "spelling"),
    "glucose_memory.py": Truth(None, "spelling"),
    "rubber_mesh.py": Truth(None, "spelling"),
    "pond_gradient.py": Truth("spelling", "spelling"),
    "sharded/weld_inspection.py": Truth(None, "run"),
    "tariff_catalogue.py": Truth(None, "compile"),
    "algae_field.py": Truth("memory", None),
    "pollen_pyramid.py": Truth("crash", None),
    "loan_accrual.py": Truth("mismatch", None),
    "tide_gauge.py": Truth("mismatch", None),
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


def answer(script: str) -> tuple[list[str], str]:
    """The kinds of finding, and the answer in words."""
    command = [sys.executable, "-P", "-m", "xlamin", "check", "--json", str(SCRIPTS / script)]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode not in (0, 3, 4):
        return ["error"], f"exit status {run.returncode}"
    findings = json.loads(run.stdout)["findings"]
    if not findings:
        return ([], "nothing") if run.returncode == 3 else (["incomplete"], "could not tell")
    return [each["kind"] for each in findings], "; ".join(map(described, findings))


def described(finding: dict) -> str:
    ratio = f" {finding['ratio']:.1f}x against {finding['baseline'].partition(':')[0]}" if finding["ratio"] else ""
    return finding["kind"] + ratio + (f", line {finding['line']}" if finding["line"] else "")


def main() -> int:
    column = 0 if version("jax").startswith("0.10") else 1
    faulty, healthy = [], []
    print("| case | truth | `check` says | right | seconds |\n|---|---|---|---|--:|")
    for script in sys.argv[1:] or TRUTHS:
        if (truth := TRUTHS[script][column]) is not None:
            start = time.monotonic()
            kinds, words = answer(script)
            is_right = truth in kinds if truth else not kinds
            (faulty if truth else healthy).append(is_right)
            cells = (
                script,
                truth or "healthy",
                words,
                "yes" if is_right else "**no**",
                f"{time.monotonic() - start:.0f}",
            )
            print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\njax {version('jax')}: {sum(faulty)} of {len(faulty)} faulty, {sum(healthy)} of {len(healthy)} healthy.")
    print("Not scored, as they need a hint:", ", ".join(f"{name} ({hint})" for name, hint in NEED_A_HINT.items()))
    return 0 if all(healthy) and sum(faulty) >= 0.9 * len(faulty) else 1


if __name__ == "__main__":
    sys.exit(main())
