import functools
import itertools

import jax
import jax.numpy as jnp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from programs import EVERYTHING, DefaultValues, arguments, build, recipes
from support import assert_same, cleaned_program_of, evaluate, load, program_of

from xlamin.program.comparison import Comparison
from xlamin.program.edit import keep_ops
from xlamin.program.pairing import pair
from xlamin.program.rolling import rolled
from xlamin.program.size import size
from xlamin.program.text import to_stablehlo
from xlamin.search import passes
from xlamin.search.passes.base import Context

CAPTURED = 73519.25
EVERY = passes.WITH_REAL_VALUES + passes.WITH_ANY_VALID_TEXT
ALL = tuple(dict.fromkeys(EVERY.opening + EVERY.grained + EVERY.structural + EVERY.polish))


def candidates(each, program, grain=1, most=12):
    context = Context(
        DefaultValues(),
        grain,
        cure_at=[program.ops[len(program.ops) // 2].id],
        hot_kernel=[op.id for op in program.ops],
    )
    moves = list(each(program, context))
    built = (move() for move in moves[:: 1 + len(moves) // most])
    return [candidate for candidate in built if candidate and candidate.outputs]


def seeded(program):
    return replace(program, inputs=tuple(replace(each, key=None) for each in program.inputs))


@settings(max_examples=12)
@given(recipes, st.sampled_from([1, 2, 8]))
def test_every_candidate_is_valid_and_no_larger(store, recipe, grain):
    program = seeded(build(store, recipe))
    for each in ALL:
        for candidate in candidates(each, program, grain):
            to_stablehlo(candidate)
            assert size(candidate) <= size(program), each.__name__


@pytest.fixture(scope="module")
def corpus(store):
    x, y = arguments()
    twins = (program_of(store, lambda x, f=f: jnp.sin(f(x)), x) for f in (lambda x: x * 2, lambda x: x + x))
    loop = program_of(
        store,
        lambda x: functools.reduce(lambda x, k: jnp.sin(x) + jnp.cos(jnp.sin(k * 1.0)), range(1, 9), jnp.cos(x)),
        x,
    )
    return (
        build(store, EVERYTHING),
        build(store, [(1, 0, 0)] * 6),
        pair(*twins),
        loop,
        rolled(loop),
        cleaned_program_of(store, lambda x: x * CAPTURED, x),
        program_of(store, lambda x: jnp.sin(x) * jnp.sin(x), x),
        seeded(program_of(store, lambda x, y: (x * y).sum(1), x[:1], y[:1])),
    )


ON_ONE_DEVICE = [each for each in ALL if each.__module__ != passes.devices.__name__]  # see test_sharding.py


@pytest.mark.parametrize("each", ON_ONE_DEVICE, ids=lambda each: each.__name__)
def test_every_pass_makes_some_program_strictly_smaller(corpus, each):
    programs = (*corpus, *map(seeded, corpus))
    assert any(
        size(candidate) < size(program)
        for program in programs
        for grain in (1, 4)
        for candidate in candidates(each, program, grain)
    )


@settings(max_examples=25)
@given(recipes, st.randoms(use_true_random=False))
def test_a_lifted_repro_computes_the_values_of_any_edited_program(store, recipe, random):
    program = build(store, recipe)
    meaningful = [each for each in ALL if each.__name__ != "trivial_combiners"]
    for each in itertools.islice(itertools.cycle(random.sample(meaningful, len(meaningful))), 8):
        program = random.choice(candidates(each, program, most=4) or [program])
    if "stablehlo.while" in {op.name for op in program.ops}:
        return  # an edited condition may never turn false
    script = load(store, Comparison(program, "eager"))
    inputs = script["make_inputs"]()
    captured = [value for name, value in script.items() if name.isupper() and hasattr(value, "dtype")]
    ordered = sorted(program.inputs, key=lambda each: not each.captured)
    expected = evaluate(program, dict(zip((each.var for each in ordered), [*captured, *inputs])))
    assert_same(script["slow"](*inputs), expected, 1e-3)


def test_a_loop_that_stacks_its_rows_can_sum_them_instead(store):
    rows = jnp.arange(6.0).reshape(3, 2)
    program = seeded(
        program_of(store, lambda rows: jax.lax.scan(lambda _, row: (None, row * row), None, rows)[1], rows)
    )
    (summed,) = candidates(passes.control_flow.sum_rows, program)
    assert size(summed).ops < size(program).ops
    assert summed.ops[0].id == program.ops[0].id
    values = dict(zip((each.var for each in summed.inputs), [rows, jnp.ones(2)]))
    assert_same(evaluate(summed, values), [jnp.array([[21.0, 36.0]] * 3)])


def test_against_edits_both_functions_in_step_and_never_one_alone(store):
    def shared(x):
        return jnp.tanh(x)

    x = arguments()[0]
    joined = seeded(pair(*(program_of(store, f, x) for f in (lambda x: shared(x * 2), lambda x: shared(x + x)))))
    found = {
        tuple(op.kind for op in c.ops if op.kind != "broadcast_in_dim")
        for each in ALL
        for c in candidates(each, joined)
    }
    assert found == {("multiply", "tanh", "add", "tanh"), ("multiply", "add")}


def test_no_cut_makes_a_loop_copy_an_input_in_every_trip(store):
    def function(x):
        return jax.lax.scan(lambda state, _: (jnp.sin(state), state[0, 0]), x, length=5)[1]

    program = seeded(program_of(store, function, arguments()[0]))
    assert passes.cut.remove_ops(program, program.ops[0].regions[0].ops[:1], DefaultValues().seeded) is None


def test_a_slice_of_the_program_still_returns_an_output_that_it_also_reads(store):
    program = seeded(program_of(store, lambda x: (y := jnp.sin(x), jnp.cos(y[:1])), arguments()[0]))
    kept = keep_ops(program, program.ops[:2], DefaultValues().seeded)
    assert [value.type.shape for value in kept.outputs] == [(8, 12), (1, 12)]


def test_tied_dimensions_shrink_together_through_a_roll(store):
    program = program_of(store, lambda x, y: jnp.roll(x, 1, 1) * y[0], *arguments())
    shapes = {c.outputs[0].type.shape for c in candidates(passes.shapes.shrink_dimensions, program, most=99)}
    assert {(8, 6), (8, 3), (4, 12), (1, 12)} <= shapes


SPANNING = {
    "a running sum": (
        lambda x: jax.lax.reduce_window(x, 0.0, jax.lax.add, (1, 12), (1, 1), [(0, 0), (11, 0)]),
        "window_dimensions",
        (1, 3),
    ),
    "top-k": (lambda x: jax.lax.top_k(x, 8)[0], "k", 2),
    "padding": (lambda x: jnp.pad(x, ((0, 0), (0, 12))), "edge_padding_high", (0, 3)),
}


@pytest.mark.parametrize("name", SPANNING)
def test_an_attribute_shrinks_with_the_dimension_that_it_spans(store, name):
    function, attribute, expected = SPANNING[name]
    program = seeded(program_of(store, function, arguments()[0]))
    shrunk = [c.ops[-1] for c in candidates(passes.shapes.shrink_dimensions, program, most=99)]
    assert expected in [op.integer("k") if attribute == "k" else op.ints(attribute) for op in shrunk]


def test_ops_that_do_the_same_to_the_same_values_are_merged_all_at_once(store):
    x = jnp.linspace(0, 1, 8)
    program = program_of(store, lambda x: jnp.exp(jnp.sin(x)) + jnp.exp(jnp.sin(x)) * jnp.exp(x), x)
    (move,) = passes.bypass.merge_equal_ops(program, Context(DefaultValues()))
    assert [op.kind for op in move().ops] == ["sine", "exponential", "exponential", "multiply", "add"]
    assert not list(passes.bypass.merge_equal_ops(move(), Context(DefaultValues())))
