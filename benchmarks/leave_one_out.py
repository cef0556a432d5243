"""Measures what the general actions find with no rule for the op: python benchmarks/leave_one_out.py

Each of the 23 hand-written rules of release 0.1.0 has an op of the sweep that it was written for. That op meets
every general action, and every pair of them, and no algorithm.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import jax
from sweep import timed
from sweep_ops import Case, cases

from xlamin.baselines import Respelled
from xlamin.baselines.actions import ACTIONS
from xlamin.baselines.base import Clues
from xlamin.lift.script import lift
from xlamin.policy import SLOW_OP_RATIO
from xlamin.program.comparison import Setup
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
    "in-pieces": None,  # it has become an action itself, so nothing is left that could stand in for it
}


def best_action(case: Case, store: ValueStore) -> tuple[float, str]:
    arrays = [jax.device_put(array) for array in case.arrays()]
    program = parse(jax.jit(case.op).lower(*arrays).compiler_ir(), store)
    first = [form for name in ACTIONS for form in Respelled(name).candidates(program, Clues())]
    second = [deeper for form in first if isinstance(form, Respelled) for deeper in form.deeper(program)]
    gains = [(1.0, "none")]
    for form in (*first, *(each for each in second if each.argument.partition("+")[2] in ACTIONS)):
        comparison, script = form.apply(program), dict[str, Any]()
        assert comparison
        exec(lift(comparison, Setup(x64=jax.config.jax_enable_x64), store, None, in_place=True).source, script)
        gains.append((timed(script["slow"], arrays)[0] / timed(script["fast"], arrays)[0], form.argument))
    return max(gains)


def main() -> int:
    by_name, found = {case.name: case for case in cases()}, 0
    print("| rule | op | the best action | gain |\n|---|---|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for rule, name in OPS.items():
            with jax.enable_x64("float64" in (name or "")):
                gain, form = best_action(by_name[name], ValueStore(Path(folder))) if name else (1.0, "none")
            found += gain >= SLOW_OP_RATIO
            print(f"| {rule} | {name or '-'} | {form} | {gain:.1f}x |", flush=True)
    print(f"\njax {jax.__version__}: {found} of {len(OPS)} gain {SLOW_OP_RATIO:.0f}x.")
    return 0 if 2 * found >= len(OPS) else 1


if __name__ == "__main__":
    sys.exit(main())
