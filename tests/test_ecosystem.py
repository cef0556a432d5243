"""Programs that use Flax, Equinox, Optax and Diffrax are captured under their own names, cut, lifted and run."""

import json
import subprocess
import sys

import pytest
from support import SCRIPTS, library, xlamin

pytestmark = pytest.mark.end_to_end
WITHOUT_LIBRARIES = """
import runpy, sys
sys.modules.update(dict.fromkeys(["xlamin", "flax", "equinox", "optax", "diffrax"]))
runpy.run_path("repro.py", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("script", "module", "function", "op"),
    [
        ("flax_transformer", "flax.nnx", "train_step", "stablehlo.scatter"),
        ("equinox_classifier", "equinox", "update", "stablehlo.select_and_scatter"),
        ("diffrax_oscillator", "diffrax", "trajectories", "stablehlo.sine"),
        ("spectral_regression", "jax", "summarise", "syevd"),
    ],
)
def test_it_reduces_to_the_op_that_a_test_looks_for(tmp_path, script, module, function, op):
    library(module)
    result = xlamin(
        "reduce",
        SCRIPTS / "ecosystem" / f"{script}.py",
        "-o",
        tmp_path,
        "--function",
        function,
        "--test",
        f"grep -q {op}",
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert json.loads((tmp_path / "report.json").read_text())["ops"]["reduced"] <= 5
    ran = subprocess.run([sys.executable, "-c", WITHOUT_LIBRARIES], cwd=tmp_path, capture_output=True, text=True)
    assert op in ran.stdout and "It ran" in ran.stdout, ran.stderr
