import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from msgspec.structs import replace
from programs import DefaultValues
from support import assert_same, evaluate, load, program_of

from xlamin import baselines
from xlamin.baselines.base import Clues
from xlamin.program.chains import count_of, families
from xlamin.program.comparison import Comparison
from xlamin.program.edit import anonymized
from xlamin.program.graph import NTH, ROW, stage_count, walk
from xlamin.program.rolling import rolled
from xlamin.program.size import op_count, size
from xlamin.program.text import to_stablehlo
from xlamin.search import passes
from xlamin.search.passes.base import Context
from xlamin.search.passes.counts import with_count

X, Y = np.random.default_rng(0).uniform(0.1, 0.9, (2, 12, 5)).astype(np.float32)


def stencil(x, y, n=9):
    for _ in range(n):
        x = jnp.concatenate([x[:1], x[1:-1] + 0.1 * (x[2:] - x[:-2]), x[-1:]])
    return x * y


def recurrence(x, y, n=20):
    rows = [y, x]
    for k in range(1, n + 1):
        rows.append(((2 * k + 1) * x * rows[k] - k * rows[k - 1]) / (k + 1))
    return jnp.stack(rows, axis=1)


def moving_slice(x, y, n=9):
    state = y[0]
    for k in range(n):
        state = jnp.sin(state * x[k]) + 1 / (k + 1)
    return state


def layers(x, y, n=6):
    for weights in (x + 1, x * 2, x - y, y / 3, -y, jnp.cos(x))[:n]:
        x = jax.nn.softmax(x * weights) + x
    return x


def nested(x, y, n=5):
    for outer in range(n):
        for inner in range(6):
            x = jnp.sin(x * (inner + 1.0) + outer) * y
        x = jnp.cos(x)
    return x


def gradient(x, y, n=8):
    def forward(x):
        for _ in range(n):
            x = jnp.sin(x) * y + x
        return x.sum()

    return jax.grad(forward)(x)


def mapped(x, y, n=7):
    return jax.vmap(functools.partial(stencil, n=n), in_axes=1)(x, y)


def within_a_scan(x, y, n=7):
    return jax.lax.fori_loop(0, 3, lambda _, x: stencil(x, y, n), x)


def within_a_jit(x, y, n=7):
    return jnp.exp(jax.jit(functools.partial(stencil, n=n))(x, y))


def around_a_cond(x, y, n=5):
    for _ in range(n):
        x = jax.lax.cond(x[0, 0] > 0.5, lambda x=x: jnp.cos(x), lambda x=x: x + y)
    return x


LOOPS = {
    stencil: [[9]],
    recurrence: [[20]],
    moving_slice: [[9]],
    layers: [[6]],
    nested: [[5], [6]],
    mapped: [[6]],  # the first repeat has another layout
    within_a_scan: [[7]],
    within_a_jit: [[7]],
    around_a_cond: [[5]],
}


@pytest.fixture(scope="module")
def chain_of(store):
    return functools.cache(lambda function: rolled(program_of(store, function, X, Y)))


def counts(program):
    return sorted([count_of(chain) for chain in family] for family in families(program))


def values_of(program):
    return evaluate(program, {each.var: {"x": X, "y": Y}[each.name] for each in program.inputs})


@pytest.mark.parametrize("function", LOOPS)
def test_a_loop_rolls_with_or_without_locations(store, chain_of, function):
    assert counts(chain_of(function)) == LOOPS[function]
    assert counts(rolled(anonymized(program_of(store, function, X, Y)))) == LOOPS[function]


@pytest.mark.parametrize("function", [*LOOPS, gradient])
def test_a_chain_computes_the_loops_values_as_text_and_as_python(store, chain_of, function):
    expected, script = jax.jit(function)(X, Y), load(store, Comparison(chain_of(function), "eager"))
    assert_same(values_of(chain_of(function)), expected)
    assert_same(script["slow"](*script["make_inputs"]()), expected)
    assert re.search(r"for \w+ in range\(N\):", script["source"])


@pytest.mark.parametrize(("function", "n"), [(stencil, 12), (recurrence, 5), (layers, 4), (gradient, 11)])
def test_another_count_gives_the_values_of_a_loop_that_long(chain_of, function, n):
    program = chain_of(function)
    (family,), change = families(program), n - function.__defaults__[0]
    changed = with_count(program, family, count_of(family[0]) + change)
    assert_same(values_of(changed), jax.jit(functools.partial(function, n=n))(X, Y))


def test_constants_become_a_formula_or_else_a_list(store, chain_of):
    assert "np.float32(2 * i + 3)" in load(store, Comparison(chain_of(recurrence), "none"))["source"]
    assert [op.name for op in walk(chain_of(moving_slice).ops) if op.is_python] == [NTH, ROW]


def test_an_input_that_is_read_row_by_row_grows_with_the_count(chain_of):
    program = chain_of(moving_slice)
    program = replace(program, inputs=tuple(replace(each, key=None) for each in program.inputs))
    longer = with_count(program, families(program)[0], 14)
    assert {each.name: each.var.type.shape for each in longer.inputs} == {"x": (17, 5), "y": (12, 5)}


def test_a_gradients_loop_reads_the_forward_loops_rows_backwards(chain_of):
    ((_, backward),) = families(chain_of(gradient))
    assert {op.integer("step") for op in backward.regions[0].ops if op.name == ROW} == {-1}


def test_a_chain_stands_for_the_same_ops_and_stages_but_is_smaller(store, chain_of):
    plain, chain = program_of(store, stencil, X, Y), chain_of(stencil)
    assert op_count(chain) == op_count(plain) + 1
    assert stage_count(chain.ops) == stage_count(plain.ops)
    assert size(chain).ops < size(plain).ops / 2


def test_a_barrier_chosen_before_rolling_still_follows_each_repeat(store, chain_of):
    barrier = next(baselines.find("barrier").candidates(program_of(store, stencil, X, Y), Clues()))
    assert to_stablehlo(barrier.apply(chain_of(stencil)).other).count("optimization_barrier") == 9


def test_a_split_within_a_chain_compiles_each_repeat_on_its_own(store, chain_of):
    middle = program_of(store, stencil, X, Y).ops[30].id
    script = load(store, baselines.find("split", (middle,)).apply(chain_of(stencil)))
    assert_same(script["fast"](*script["make_inputs"]()), stencil(X, Y))
    assert script["step"]._cache_size() == 9


@pytest.mark.parametrize("function", [recurrence, moving_slice, gradient])
def test_every_edit_of_a_chain_is_valid_and_lifts(store, chain_of, function):
    program = chain_of(function)
    program = replace(program, inputs=tuple(replace(each, key=None) for each in program.inputs))
    table = passes.STANDARD
    for each in dict.fromkeys(table.opening + table.grained + table.structural + table.polish):
        moves = list(each(program, Context(DefaultValues())))
        for candidate in (move() for move in moves[:: 1 + len(moves) // 2]):
            if candidate and candidate.outputs and candidate != program:
                to_stablehlo(candidate)
                script = load(store, Comparison(candidate, "eager"))
                shapes = jax.tree.leaves(jax.eval_shape(script["slow"], *script["make_inputs"]()))
                assert [x.shape for x in shapes] == [value.type.shape for value in candidate.outputs], each.__name__
