"""The benchmark's programs, each with the bounds that its bundle must meet."""

from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).parents[1] / "samples" / "scripts"
BOTH = ("0.10", "0.12")


@dataclass(frozen=True)
class Case:
    script: str
    most_ops: int
    least_ratio: float = 1.3
    symptom: str = "run"
    options: tuple[str, ...] = ()
    with_peers: bool = False
    judged_with: tuple[str, ...] = ()  # further options of check_bundle.py
    jax: tuple[str, ...] = ("0.10",)  # the releases that have the fault

    @property
    def path(self) -> Path:
        return SCRIPTS / (self.script if "." in self.script else f"{self.script}.py")


def chain(script, most_lines, most_inputs, *rest, **more):
    """A loop's repro is judged by its lines, and may have any number of ops."""
    bounds = "--max-lines", str(most_lines), "--max-inputs", str(most_inputs)
    return Case(script, 100_000, *rest, judged_with=bounds, **more)


CASES = {
    "gas_dynamics": Case("gas_dynamics", 60, 3, with_peers=True, judged_with=("--warm-heap",), jax=BOTH),
    "carrier_demodulation": Case("carrier_demodulation", 8, 2, with_peers=True),
    "topk_sampling": Case("topk_sampling", 4, 5, with_peers=True),
    "image_augment": Case("image_augment", 25, 3, judged_with=("--keeps", "gather"), jax=("0.12",)),
    "conv_in_loop": Case("conv_in_loop", 15, 3),
    "heat_steps": chain("heat_steps", 8, 3, 5, jax=("0.12",)),
    "legendre_table": chain("legendre_table", 12, 4, 1.5, jax=BOTH),
    "snake_arm": chain("snake_arm", 20, 4, 2, options=("--symptom", "run")),
    "snake_arm_compile": chain("snake_arm", 20, 4, 1.5, "compile", ("--symptom", "compile"), jax=("0.12",)),
    "volume_smoothness": Case("volume_smoothness", 30),
    "deep_decoder": Case("deep_decoder", 6, 5),
    "deep_decoder_40": Case("deep_decoder", 6, 5, options=("--", "--layers", "40")),
    "flax_transformer": Case("ecosystem/flax_transformer", 10),
    "branch_in_scan": Case("branch_in_scan", 40),
    "order_queue_scan": Case(
        "order_queue_scan", 60, 10, options=("--function", "replay", "--against", "replay_prefetched")
    ),
    "captured_jacobian": Case("captured_jacobian", 8, 3, "compile"),
    "automaton_gather_compile": chain("automaton_gather_compile", 10, 4, 1.5, "compile", ("--symptom", "compile")),
    "wrong_bond_lengths": Case("wrong_bond_lengths", 12, symptom="mismatch"),
    "crash_high_rank_reduce": Case("crash_high_rank_reduce", 15, symptom="crash"),
    "expert_router": Case("expert_router", 15, symptom="mismatch", jax=BOTH),
    "rank_metrics": Case("rank_metrics", 20, 1.5),
    "mobile_block": Case("mobile_block", 4, 3, jax=BOTH),
    "volume_upsample": Case("volume_upsample.hlo", 4, 10, jax=BOTH),
    "survey_crosstabs": Case("survey_crosstabs", 12, 5, "memory", ("--symptom", "memory"), jax=BOTH),
    "replay_buffer": Case("replay_buffer", 15, 10, judged_with=("--donates",), jax=("0.12",)),
    "sampler_top_level": Case("sampler_top_level", 15, 3, jax=BOTH),
    "shelf_slotting": Case("shelf_slotting", 20, 5, jax=("0.12",)),
    "weld_inspection": Case("sharded/weld_inspection", 10, 1.5, jax=("0.12",)),
    "loan_accrual": Case("loan_accrual", 12, symptom="mismatch"),
    "rank_by_digits": Case("rank_by_digits.mlir", 15, symptom="crash"),
    "pmap_training": Case("sharded/pmap_training", 15, 3, jax=BOTH),
    "sharded_forecast": Case("sharded/sharded_forecast", 10, symptom="mismatch"),
    "dye_plume": Case(
        "libraries/dye_plume", 20, 4, judged_with=("--keeps", "convolution", "--keeps", "while"), jax=("0.12.1",)
    ),
    "fringe_posterior": Case(
        "libraries/fringe_posterior", 20, 1.5, judged_with=("--keeps", "sine|cosine"), jax=("0.12.1",)
    ),
    "ring_adjoint": Case("sharded/ring_adjoint", 20, symptom="crash", jax=BOTH),
}
