"""General actions give the op's values on any op that has what they need, alone, two deep, and as a patch."""

import runpy
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import assert_same, program_of
from test_respellings import assert_equal_spelling, numbers

from xlamin.baselines.base import Clues
from xlamin.baselines.respelled import Respelled
from xlamin.baselines.select import Select
from xlamin.capture.recording import Function
from xlamin.fix.edits import EDITS
from xlamin.fix.edits.base import Suspect
from xlamin.fix.patch import Patch
from xlamin.fix.sources import Sources
from xlamin.program.graph import Frame, Source

X, PLAIN = numbers(0, (6, 3, 4)), partial(numbers, 1, special=[])
conv = partial(lax.conv_general_dilated, window_strides=(1,), padding="SAME")
OPS = {
    "product": (partial(jnp.einsum, "bij,bkj->bik"), X, PLAIN((6, 2, 4))),
    "maximum": (partial(jnp.max, axis=1), X),
    "argsort": (partial(jnp.argsort, axis=2), X),
    "convolution": (conv, X, PLAIN((2, 3, 2))),
    "grouped": (partial(conv, feature_group_count=3), X, PLAIN((6, 1, 2))),
    "gather": (lambda x, at: x[at], X, np.array([5, 0, 0, 2])),
    "narrow": (conv, PLAIN((2, 3, 4), "bfloat16"), PLAIN((2, 3, 2), "bfloat16")),
    "flags": (jnp.matmul, X[:, 0] > 0, X[0].T > 0),
    "bytes": (partial(jnp.matmul, preferred_element_type="int32"), *[np.full((4, 4), -128, "int8")] * 2),
    "complex": (jnp.matmul, PLAIN((3, 3)) * np.complex64(1 + 2j), PLAIN((3, 2)) + np.complex64(1j)),
}
FORMS = {
    "short-axis": ["product", "maximum", "convolution"],
    "components": ["product", "argsort", "convolution"],
    "rows": ["product", "maximum", "argsort", "gather"],
    "permuted": ["maximum", "argsort", "gather"],
    "wide": ["narrow", "flags", "bytes"],
    "real-parts": ["complex"],
    "groups+taps": ["grouped"],
    "wide+taps": ["narrow"],
    "rows+short-axis": ["product"],
    "components+sorting-network": ["argsort"],
}


@pytest.mark.parametrize(("form", "op"), [(form, op) for form, ops in FORMS.items() for op in ops])
def test_a_form_gives_the_same_values(store, form, op):
    assert_equal_spelling(store, f"respelled:{form}", *OPS[op])


def test_a_sum_that_float32_could_round_is_taken_in_integers(store):
    x = np.full((2, 1101), 127, "int8")
    assert_equal_spelling(store, "respelled:wide", partial(jnp.matmul, preferred_element_type="int32"), x, x.T)


def test_the_search_goes_two_deep_and_joins_forms_of_different_ops(store):
    program = program_of(store, lambda x, w: jnp.sort(conv(x, w)), *OPS["narrow"][1:])
    found = {each.argument: each for each in Respelled().candidates(program, Clues())}
    deeper = {each.argument: each for each in found["wide"].deeper(program)}
    assert "wide+taps" in deeper and not list(deeper["wide+taps"].deeper(program))
    sort = Respelled("integer-sort", (program.ops[-1].id,))
    assert found["wide"].joined(sort) == Respelled("wide,integer-sort", (*found["wide"].at, *sort.at))


def patched(store, path, text, kind, jit="jax.jit"):
    """Returns the module's names before and after the patch. Its jit stands on line 3."""
    path.write_text(f"import jax\nimport jax.numpy as jnp\n{text}")
    before, column = runpy.run_path(str(path)), text.index(jit)
    frame = Frame(str(path), "<module>", 3, column, 3, column + len(jit))
    program = program_of(store, before["f"].__wrapped__, PLAIN((30, 20)))
    suspect = Suspect(Function("f", Source(path.name, 3, "", stack=(frame,))), program, Sources(path.parent))
    baseline = next(kind.candidates(program, Clues()))
    Patch.of(EDITS[baseline.name](baseline, suspect), path.parent, "it is slow").write()
    return before, runpy.run_path(str(path))


def test_a_select_keeps_gradients_finite_and_leaves_a_branch_with_a_loop_alone(store, tmp_path):
    text = "@jax.jit\ndef f(x, g=jnp.sqrt):\n    return jax.lax.cond(x[0, 0] > 0, g, jnp.negative, x).sum()\n"
    before, after = patched(store, tmp_path / "s.py", text, Select())
    x = -jnp.ones((30, 20))
    assert "case" not in after["f"].lower(x).as_text()
    assert_same(jax.grad(after["f"])(x), jax.grad(before["f"])(x))
    endless = partial(lax.while_loop, lambda y: y[0, 0] < 0, lambda y: 2 * y)
    assert jax.jit(partial(after["f"].__wrapped__, g=endless))(x) == 600
