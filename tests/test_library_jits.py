"""A library's jit is spoken of in the user's own names, and the API takes any callable."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import SCRIPTS, library, write_script

import xlamin
from xlamin.baselines.donated import Donated
from xlamin.capture.callables import jittable_forms
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.run import Script
from xlamin.capture.target import Target
from xlamin.fix.document import NoEdit
from xlamin.fix.edits import donation
from xlamin.fix.edits.base import Suspect
from xlamin.fix.patch import Patch
from xlamin.fix.sources import Sources
from xlamin.triage.recompiles import recompile_finding


def captured(script, tmp_path):
    folder = CaptureFolder(tmp_path / "work")
    with Script(Target("script", str(script)), folder, purpose="unsafe edits") as running:
        (function,) = running.recording().functions
    return folder, function


def test_a_weak_type_within_a_module_is_named_and_a_real_change_of_shape_is_not_counted(tmp_path):
    library("equinox")
    finding = recompile_finding(captured(SCRIPTS / "ecosystem" / "thermistor.py", tmp_path)[1])
    assert finding.summary.startswith("compiled once more than it had to") and not finding.is_slight
    assert "`sensor.gain`" in finding.cause and finding.cause.endswith("thermistor.py:21")


def test_an_optimizer_that_is_made_anew_is_named_with_its_line(tmp_path):
    library("flax.nnx")
    finding = recompile_finding(captured(SCRIPTS / "ecosystem" / "wine_folds.py", tmp_path)[1])
    assert finding.cause.startswith("`optimizer.tx`") and finding.cause.endswith("wine_folds.py:34")


def test_a_static_field_that_changes_is_named(tmp_path):
    script = """
    import dataclasses
    @dataclasses.dataclass(frozen=True)
    class Config:
        size: int
        rate: float
    f = jax.jit(lambda x, config: x * config.rate, static_argnums=1)
    for k in range(9):
        config = Config(3, k / 10)
        f(1.0, config)
    """
    finding = recompile_finding(captured(write_script(tmp_path / "s.py", script), tmp_path)[1])
    assert "`config.rate` keeps changing" in finding.cause and finding.cause.endswith("s.py:13")


@pytest.mark.parametrize("keeps_row", [False, True])
def test_equinox_is_told_to_donate_only_if_the_other_arguments_may_go_too(tmp_path, keeps_row):
    library("equinox")
    text = (SCRIPTS / "ecosystem" / "equinox_store.py").read_text()
    if keeps_row:
        text = text.replace("jnp.full(128, 1.0 + step)", "row").replace("for step", "row = jnp.ones(128)\nfor step")
    (script := tmp_path / "s.py").write_text(text)
    folder, function = captured(script, tmp_path)
    variant = function.variants[-1]
    assert [(each.position, each.argument) for each in variant.replaced] == [(0, "buffer")]
    suspect = Suspect(function, folder.program(variant), Sources(tmp_path, None), variant.replaced)
    edits = partial(donation.edits, Donated(at=(variant.replaced[0].input,)), suspect)
    if keeps_row:
        with pytest.raises(NoEdit, match="still held"):
            edits()
    else:
        assert b'donate="all"' in Patch.of(edits(), tmp_path, "this runs slower").changes[0].after


def test_a_call_that_changes_its_model_is_traced_on_a_copy_and_keeps_the_change_as_a_result():
    library("flax.nnx")
    from flax import nnx

    @nnx.jit
    def grow(layer):
        layer.kernel[...] += 1

    layer = nnx.Linear(2, 3, rngs=nnx.Rngs(0))
    before = np.array(layer.kernel[...])
    form = next(jittable_forms(grow, [layer], {}))
    assert any(np.array_equal(each, before + 1) for each in jax.jit(form.function)(*form.args))
    np.testing.assert_array_equal(layer.kernel[...], before)


def test_the_api_takes_a_module_a_filter_jit_and_a_number_that_must_be_static():
    library("equinox")
    import equinox as eqx

    net, x = eqx.nn.MLP(3, 1, 4, 1, key=jax.random.key(0)), jnp.ones(3)
    for call in [(net, x), (eqx.filter_jit(lambda net, x, n: net(x) * jnp.ones(n)), net, x, 2)]:
        result = xlamin.check(*call)
        assert result.complete and not result.findings


def test_a_function_that_cannot_be_traced_gets_a_short_message():
    with pytest.raises(xlamin.XlaminError, match="cannot be traced with these arguments"):
        xlamin.check(lambda x: float(x.sum()), jnp.ones(3))
