"""Measures what the general actions find with no rule for the op: python benchmarks/leave_one_out.py

Each hand-written rule for time of release 0.1.0 has an op of the sweep that it was written for. That op meets
every general action, and every pair of them, and no algorithm. A rule counts where it gains 3x itself, or where the
action that has taken its name does.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import jax
from sweep import timed
from sweep_ops import Case, cases

from xlamin import baselines
from xlamin.baselines.actions import ACTIONS
from xlamin.baselines.base import Baseline, Clues
from xlamin.baselines.respelled import Respelled
from xlamin.lift.script import lift
from xlamin.policy import SLOW_OP_RATIO
from xlamin.program.comparison import Setup
from xlamin.program.graph import Program
from xlamin.program.parse import parse
from xlamin.program.values import ValueStore

OPS = {
    "shifts": "conv depthwise 3x3 float32",
    "filter-sums": "conv depthwise kernel gradient float32",
    "phases": "conv transposed 3D float32",
    "groups": "conv 4 groups float32",
    "taps": "conv 3x3 int32",
    "numpy:correlate": "conv one channel 1001 float32",
    "window-axes": "window max (11, 11)",
    "window-blocks": "window max (64,)",
    "window-shifts": "window max (1, 3, 3, 1)",
    "pool-gradient": "window max gradient 2x2",
    "running": "scan cumsum (1000, 1000) axis 0 float32",
    "short-axis": "reduce sum (500000, 4) axis 1 float32",
    "arg-extreme": "reduce argmax (2000, 1000) axis 1 float32",
    "integer-sort": "sort (100, 1000) float32",
    "numpy:sort": "sort (100000,) float32",
    "numpy:argsort": "sort argsort (100000,) float32",
    "numpy:sort-by-key": "sort by key float32",
    "wide-top-k": "sort top 10 bfloat16",
    "top-k-rounds": "sort top 10 float64",
    "wide-dot": "dot 384 int16",
    "numpy:dot": "dot 384 complex64",
    "numpy:ufunc": "elementwise sin float32",
}


def gain(form: Baseline, program: Program, arrays: list[Any], store: ValueStore) -> float:
    comparison, script = form.apply(program), dict[str, Any]()
    assert comparison
    exec(lift(comparison, Setup(x64=jax.config.jax_enable_x64), store, None, in_place=True).source, script)
    return timed(script["slow"], arrays)[0] / timed(script["fast"], arrays)[0]


def gains(rule: str, case: Case, store: ValueStore) -> tuple[float, float, str]:
    """Returns the rule's own gain, the best gain of an action or a pair of them, and its name."""
    arrays = [jax.device_put(array) for array in case.arrays()]
    program = parse(jax.jit(case.op).lower(*arrays).compiler_ir(), store)
    first = [form for name in ACTIONS for form in Respelled(name).candidates(program, Clues())]
    second = [deeper for form in first if isinstance(form, Respelled) for deeper in form.deeper(program)]
    forms = *first, *(each for each in second if each.argument.partition("+")[2] in ACTIONS)
    found = {form.argument: gain(form, program, arrays, store) for form in forms} | {"none": 1.0}
    own = next(baselines.find(rule if ":" in rule else f"respelled:{rule}").candidates(program, Clues()))
    best = max(found, key=found.__getitem__)
    return found.get(own.argument) or gain(own, program, arrays, store), found[best], best


def main() -> int:
    by_name, winning, found = {case.name: case for case in cases()}, 0, 0
    print("| rule | op | its own gain | the best action | gain |\n|---|---|--:|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for rule, name in OPS.items():
            with jax.enable_x64("float64" in name):
                own, best, form = gains(rule, by_name[name], ValueStore(Path(folder)))
            winning += own >= SLOW_OP_RATIO
            found += min(own, best) >= SLOW_OP_RATIO
            print(f"| {rule} | {name} | {own:.1f}x | {form} | {best:.1f}x |", flush=True)
    print(f"\njax {jax.__version__}: {winning} of the {len(OPS)} rules win, and an action wins for {found} of those.")
    return 0 if 2 * found >= winning else 1


if __name__ == "__main__":
    sys.exit(main())
