"""Random JAX functions, and stand-in values that need no worker."""

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st
from jax import lax
from support import program_of

from xlamin.program.graph import Input
from xlamin.program.values import default_range

ROWS, COLUMNS = 8, 12
TABLE = np.linspace(0.5, 1.5, ROWS * COLUMNS, dtype=np.float32).reshape(ROWS, COLUMNS)

# Each takes two arrays of one shape and gives a third.
STEPS = [
    lambda a, b: a + b,
    lambda a, b: jnp.sin(a) * 0.123456,
    lambda a, b: jnp.arctan2(a, b + 3),
    lambda a, b: a * TABLE,
    lambda a, b: a * b[0],
    lambda a, b: jnp.roll(a, 1, 1) - b,
    lambda a, b: jnp.where(a > 0.5, a, b.mean()),
    lambda a, b: jax.nn.softmax(a, 0),
    lambda a, b: jnp.tanh(a @ b.T @ b),
    lambda a, b: jnp.sort(a),
    lambda a, b: a.reshape(2, -1).T.reshape(a.shape),
    lambda a, b: jnp.concatenate([a[:4], b[4:]]),
    lambda a, b: a.at[jnp.array([1, 3])].add(b[:2]),
    lambda a, b: jax.jit(lambda u, v: jnp.cos(u - v) * v)(a, b),
    lambda a, b: lax.cond(b[0, 0] > 0.5, jnp.cos, lambda u: u + b, a),
    lambda a, b: lax.switch((b[0, 0] * 3).astype(int), [jnp.cos, jnp.sin, jnp.negative], a),
    lambda a, b: lax.fori_loop(0, 20, lambda i, c: (jnp.sin(c[0] + c[1]), c[1] * 0.5 + i), (a, b))[0],
    lambda a, b: lax.scan(lambda c, row: (jnp.tanh(c + row[0]), c * row[1]), a[0], (a, b))[1],
    lambda a, b: lax.while_loop(lambda c: c[1] < b.max() + 2, lambda c: (jnp.cos(c[0]), c[1] + 1), (a, 0.0))[0],
    lambda a, b: a * (b @ jnp.arange(COLUMNS, dtype=b.dtype))[:, None] / 100,
    lambda a, b: lax.conv(a[None], b[None, :, :3].repeat(ROWS, 0) / 20, (1,), "SAME")[0],
]

_index = st.integers(0, 20)
recipes = st.lists(st.tuples(st.integers(0, len(STEPS) - 1), _index, _index), min_size=1, max_size=5)
EVERYTHING = [(k, 0, 1) for k in range(len(STEPS))]


def function_of(recipe):
    def function(x, y):
        values = [x, y]
        for step, first, second in recipe:
            values.insert(0, STEPS[step](values[first % len(values)], values[second % len(values)]))
        return values[0], jnp.concatenate([values[0], values[1], x + 1])

    return function


def arguments():
    return tuple(np.random.default_rng(0).uniform(0.1, 0.9, (2, ROWS, COLUMNS)).astype(np.float32))


def build(store, recipe):
    return program_of(store, function_of(recipe), *arguments())


class DefaultValues:
    def seeded(self, wanted):
        return [Input(var, "cut", *default_range(var.type)) for var, _ in wanted]

    def real(self, program, wanted):
        return self.seeded(wanted)
