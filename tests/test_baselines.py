from itertools import islice

import jax
import jax.numpy as jnp
import pytest
from hypothesis import example, given, settings
from programs import EVERYTHING, arguments, build, function_of, recipes
from support import assert_same, load, program_of

from xlamin import baselines
from xlamin.baselines.base import Clues
from xlamin.errors import XlaminError
from xlamin.program.graph import stages, walk
from xlamin.program.pairing import pair

SPECS = [name for name in baselines.BASELINES if name not in ("version", "against", "allocator", "none", "option")]
SPECS.append("option:xla_disable_hlo_passes=fusion")  # one that every release has


@settings(max_examples=2)
@given(recipes)
@example([EVERYTHING[k] for k in (3, 13, 14, 15, 17)])
def test_every_baseline_computes_the_programs_values(store, recipe):
    program, expected = build(store, recipe), function_of(recipe)(*arguments())
    for spec in SPECS:
        for baseline in islice(baselines.find(spec).candidates(program, Clues()), 2):
            if comparison := baseline.apply(program):
                script = load(store, comparison)
                assert_same(script["fast"](*script["make_inputs"]()), expected, 1e-3)


def test_stages_are_what_eager_jax_dispatches(store):
    inner = jax.jit(lambda x: jnp.sin(x) * 2 + 1)

    def function(x, y):
        total = sum(x * k for k in (2, 3))  # one source position, several dispatches
        return inner(total) * y.mean()

    found = [
        [op.kind for op in run if op.kind != "broadcast_in_dim"]
        for run in stages(program_of(store, function, *arguments()).ops)
    ]
    assert found == [
        ["multiply"],
        ["add"],
        ["multiply"],
        ["add"],
        ["sine", "multiply", "add"],
        ["reduce", "divide"],
        ["multiply"],
    ]


def test_a_repeated_stage_is_shared_in_eager_and_charged_each_time_for_compiling(store):
    inner = jax.jit(lambda x: jnp.sin(x) * 2)
    program = program_of(store, lambda x: inner(inner(inner(x))), arguments()[0])
    sources = [load(store, baselines.find(name).apply(program))["source"] for name in ("eager", "stages")]
    assert [source.count("@jax.jit") for source in sources] == [1, 3]


def test_one_matrix_product_has_no_baseline_that_could_differ(store):
    program = program_of(store, lambda x, y: jnp.dot(x, y), arguments()[0], arguments()[1].T)
    assert [baselines.find(name).apply(program) for name in ("eager", "op-by-op", "select", "constants")] == [None] * 4


def test_against_shares_the_common_start_and_gives_each_side_its_own_ops(store):
    x = arguments()[0]
    joined = pair(program_of(store, lambda x: jnp.cos(x) * 2, x), program_of(store, lambda x: (c := jnp.cos(x)) + c, x))
    comparison = baselines.find("against").apply(joined)
    assert [op.kind for op in joined.ops].count("cosine") == 1
    assert [[op.kind for op in side.ops][-1] for side in (comparison.program, comparison.other)] == ["multiply", "add"]
    script = load(store, comparison)
    assert_same(script["fast"](x), script["slow"](x))


@pytest.mark.parametrize("spec", ["fastest", "version:new", "option:x=\"'); import os", "version:"])
def test_a_bad_baseline_is_refused(spec):
    with pytest.raises(XlaminError, match="Choose among|Give one"):
        baselines.find(spec)


def smooth(u):
    return u[:, 1:-1] + 0.1 * (u[:, 2:] + u[:, :-2])


def padded(u):
    return jnp.concatenate([u[:, :1], smooth(u), u[:, -1:]], axis=1)


def barriers(comparison):
    return [op for op in walk(comparison.other.ops) if op.kind == "optimization_barrier"]


def test_a_barrier_follows_its_expression_each_time_that_it_runs(store):
    program = program_of(store, lambda u: padded(padded(padded(u))).sum(), arguments()[0])
    barrier = next(baselines.find("barrier").candidates(program, Clues()))
    assert len(barriers(barrier.apply(program))) == 3
    assert barrier.places(program) == (f"test_baselines.py:{padded.__code__.co_firstlineno + 1}:12",)


def test_a_barrier_goes_inside_a_loop_body_and_before_a_gather(store):
    def function(x):
        return jax.lax.fori_loop(0, 3, lambda _, c: jnp.tanh(c).ravel()[jnp.arange(96)[::-1]].reshape(c.shape), x)

    program = program_of(store, function, arguments()[0])
    (loop,) = next(baselines.find("barrier").candidates(program, Clues())).apply(program).other.ops
    assert [op.kind for op in loop.regions[0].ops][:2] == ["tanh", "optimization_barrier"]


def test_an_ops_source_keeps_its_call_stack_with_columns_through_an_inner_jit(store):
    program = program_of(store, lambda u: jax.jit(padded)(u) * 2, arguments()[0])
    stack = next(op for op in program.ops if op.kind == "multiply").source.stack
    assert [(frame.function, frame.column, frame.end_column) for frame in stack[:2]] == [
        ("smooth", 24, 52),
        ("padded", 38, 47),
    ]
    assert stack[2].function.endswith("<lambda>") and stack[0].path == __file__
