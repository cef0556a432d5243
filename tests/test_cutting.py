"""Cuts of a program: what they keep, and that they compute what those ops did."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax
from programs import DefaultValues, build, recipes
from support import load, program_of

from xlamin.baselines.unrolled import Unrolled
from xlamin.program.comparison import Comparison
from xlamin.program.cutting import cut_out, in_loop, narrowed, neighbourhood, place_of, places
from xlamin.program.graph import walk
from xlamin.program.size import op_count
from xlamin.program.text import is_valid

STAND_INS = DefaultValues().seeded


@pytest.mark.parametrize("columns", [4, 6], ids=["carried", "stepped through"])
def test_only_the_hot_op_stays_and_it_differs_in_each_trip(store, columns):
    def function(x, w):
        return lax.scan(lambda c, _: (c + jnp.tanh(jnp.sin(c) @ (w * 2)).sum(), c.max()), jnp.cos(x), length=20)

    def in_a_while_loop(x, w):
        return lax.while_loop(lambda c: c.sum() < 100, lambda c: function(c, w)[0], x)

    program = program_of(store, in_a_while_loop, np.ones((3, 4), np.float32), np.ones((4, columns), np.float32))
    hot = next(op for op in walk(program.ops) if op.kind == "dot_general")
    place = place_of(program, hot.id)
    small = in_loop(cut_out(program, place, {hot}, STAND_INS), place.loop, trips=5)
    assert [op.kind for op in walk(small.ops)] == ["dot_general", "scan"]
    assert Unrolled(at=(place.loop.id,)).apply(small)
    script = load(store, Comparison(small, "eager"))
    inputs = script["make_inputs"]()
    (w,), (x,) = ([each for each in inputs if (each.shape == (4, columns)) == is_w] for is_w in (True, False))
    expected = x @ np.linalg.matrix_power(w, 5) if columns == 4 else x @ w
    np.testing.assert_allclose(script["slow"](*inputs), expected, rtol=1e-4)


def test_a_cut_keeps_the_broadcast_that_feeds_it_and_not_one_that_only_adds_an_axis(store):
    program = program_of(store, lambda x, y: jnp.sin(x)[:, None] * y[None], np.ones(4, "f4"), np.ones(5, "f4"))
    product = next(op for op in program.ops if op.kind == "multiply")
    cut = cut_out(program, place_of(program, product.id), {product}, STAND_INS)
    assert [op.kind for op in cut.ops] == ["broadcast_in_dim", "broadcast_in_dim", "multiply"]
    assert sorted(each.var.type.shape for each in cut.inputs) == [(1, 5), (4, 1)]


@settings(max_examples=25)
@given(recipes, st.integers(0, 99), st.integers(0, 99), st.integers(0, 2))
def test_a_cut_from_any_depth_is_valid_and_so_is_the_loop_around_it(store, recipe, block, position, steps):
    program = build(store, recipe)
    found = [place for place in places(program) if place.block.ops]
    place = found[block % len(found)]
    op = place.block.ops[position % len(place.block.ops)]
    cut = cut_out(program, place, neighbourhood(place.block.ops, {op.id}, steps), STAND_INS)
    looped = cut.outputs and place.loop and in_loop(cut, place.loop, 4)
    assert all(is_valid(each) for each in (cut, looped) if each and each.outputs)


@pytest.mark.parametrize("layers", [100, 1000])
def test_narrowing_finds_an_op_deep_in_a_loop_for_the_work_of_a_few_trials_of_the_whole(store, layers):
    def body(x, _):
        for layer in range(layers):
            x = jnp.sort(x) if layer == 2 * layers // 3 else jnp.tanh(x) + jnp.roll(x, layer % 7)
        return x, None

    program = program_of(store, lambda x: lax.scan(body, x * 2, length=3)[0], np.ones(8, np.float32))
    tried = []

    def has_the_sort(part):
        tried.append(op_count(part))
        return any(op.kind == "sort" for op in walk(part.ops))

    *_, smallest = narrowed(program, has_the_sort, lambda _: STAND_INS)
    assert op_count(smallest) <= 100 and sum(tried) < 4 * op_count(program) and has_the_sort(smallest)
