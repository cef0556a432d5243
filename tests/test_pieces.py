"""The respelling that computes a large temporary in pieces."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import assert_same, load, program_of

from xlamin.baselines.base import Clues
from xlamin.baselines.respelled import Respelled
from xlamin.program.graph import CONTROL_FLOW, SCAN, walk
from xlamin.program.text import is_valid

rng = np.random.default_rng(0)
POINTS, CENTRES = (rng.integers(-3, 4, shape).astype("float32") for shape in ((384, 6), (131, 6)))
POINTS[5, 2] = np.nan
EDGES = rng.integers(0, 131, 4096).astype("int32")


def distances(x, y):
    return ((x[:, None] - y) ** 2).sum(-1)


def causal_attention(x, y, edges):
    scores = jnp.where(jnp.tri(131, dtype=bool), y @ y.T / 8, -jnp.inf)
    return jax.nn.softmax(scores) @ y


FUNCTIONS = {
    "nearest": lambda x, y, edges: distances(x, y).argmin(1),
    "neighbours": lambda x, y, edges: lax.top_k(-distances(x[6:], y), 3),
    "sorted": lambda x, y, edges: jnp.sort(distances(x, y).T)[:, :2],
    "total": lambda x, y, edges: jnp.exp(-distances(x[6:], y)).sum(),
    "largest": lambda x, y, edges: distances(x, y).max(0),
    "gathered": lambda x, y, edges: jnp.cos(y.T[:, edges] - y.T[:, edges[::-1]]).mean(0).max(),
    "messages": lambda x, y, edges: jax.ops.segment_sum(y[edges] * 2, edges[::-1], 131),
    "contracted": lambda x, y, edges: jnp.tanh(y[edges]).T @ y[edges[::-1]],
    "attention": causal_attention,
    "in a loop": lambda x, y, edges: lax.fori_loop(0, 2, lambda _, c: c + distances(c, x[6:]).min(1)[:, None], y),
}


def largest(program):
    return max(walk(program.ops, CONTROL_FLOW), key=lambda op: op.results[-1].type.bytes)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_pieces_give_the_same_values_with_no_large_temporary(store, name):
    program = program_of(store, FUNCTIONS[name], POINTS, CENTRES, EDGES)
    clues = Clues(buffers=[largest(program).id])
    comparison = next(Respelled().candidates(program, clues)).apply(program)
    assert is_valid(comparison.other) and any(op.name == SCAN for op in comparison.other.ops)
    assert 4 * largest(comparison.other).results[-1].type.bytes < largest(program).type.bytes
    script = load(store, comparison)
    # From NumPy's arrays, as XLA's own maximum drops a NaN on jax 0.10.
    expected = jax.tree.map(jnp.asarray, FUNCTIONS[name](POINTS, CENTRES, EDGES))
    assert_same(script["fast"](*script["make_inputs"]()), expected)


def test_a_temporary_that_never_gets_small_has_no_pieces(store):
    program = program_of(store, lambda x: jnp.cumsum(x @ x.T, 0), POINTS)
    assert not list(Respelled().candidates(program, Clues(buffers=[largest(program).id])))
