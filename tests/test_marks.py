"""What is read from XLA's optimised HLO of how it treats an op."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import program_of

from xlamin.measure.hlo import Optimized
from xlamin.measure.marks import Mark

ROW, FRAMES = np.ones(64, np.float32), np.ones((48, 64), np.float32)


def found(store, mark, function):
    text = jax.jit(function).lower(ROW, FRAMES).compile().as_text()
    return mark.found_in(Optimized(text, program_of(store, function, ROW, FRAMES)))


@pytest.mark.parametrize(
    ("function", "times"),
    [
        (lambda row, frames: (jnp.cos(row) + row) * frames, 48),
        (lambda row, frames: (jnp.cos(row) + row) * frames[:1], None),
        (lambda row, frames: jnp.cos(frames) * row, None),
    ],
    ids=["for each frame", "for one frame", "once for each element"],
)
def test_an_op_is_recomputed_as_often_as_the_fusion_has_more_elements(store, function, times):
    mark = found(store, Mark("recomputed", "cosine"), function)
    assert (mark and mark.times) == times


def test_an_op_is_in_a_loop_only_if_a_body_has_it(store):
    function = lambda row, frames: lax.scan(lambda c, x: (jnp.sin(c + x), None), jnp.cos(row), frames)[0]  # noqa: E731
    assert found(store, Mark("in_loop", "sine"), function) and not found(store, Mark("in_loop", "cosine"), function)
