import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from programs import DefaultValues
from support import load, program_of

from xlamin.baselines.unrolled import Unrolled
from xlamin.program.comparison import Comparison
from xlamin.program.graph import walk
from xlamin.search.passes.hot_loops import loop_around


@pytest.mark.parametrize("columns", [4, 6], ids=["carried", "stepped through"])
def test_only_the_hot_op_stays_and_it_differs_in_each_trip(store, columns):
    def function(x, w):
        return lax.scan(lambda c, _: (c + jnp.tanh(jnp.sin(c) @ (w * 2)).sum(), c.max()), jnp.cos(x), length=20)

    program = program_of(store, function, np.ones((3, 4), np.float32), np.ones((4, columns), np.float32))
    hot, loop = (next(op for op in walk(program.ops) if op.kind == kind) for kind in ("dot_general", "scan"))
    small = loop_around(program, hot.id, DefaultValues().seeded)
    assert [op.kind for op in walk(small.ops)] == ["dot_general", "scan"]
    assert Unrolled(at=(loop.id,)).apply(small)
    script = load(store, Comparison(small, "eager"))
    inputs = script["make_inputs"]()
    (w,), (x,) = ([each for each in inputs if (each.shape == (4, columns)) == is_w] for is_w in (True, False))
    expected = x @ np.linalg.matrix_power(w, 20) if columns == 4 else x @ w
    np.testing.assert_allclose(script["slow"](*inputs), expected, rtol=1e-4)
    assert loop_around(program, program.ops[0].id, DefaultValues().seeded) is None
