"""Each rule against the op that it replaces, through the lifted script, on values with ties and NaNs."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from jax import lax
from support import load, program_of

from xlamin import baselines
from xlamin.baselines.base import Clues

SPECIAL = [np.nan, -np.nan, np.inf, -np.inf, -0.0]
seeds = st.integers(0, 1000)
few = settings(max_examples=5, phases=[Phase.explicit, Phase.generate])  # shrinking would compile for minutes


def numbers(seed, shape, dtype="float32", special=SPECIAL):
    """Small whole numbers, so that there are ties and sums are exact, and some special ones among them."""
    rng = np.random.default_rng(seed)
    array = rng.integers(-3, 4, shape).astype(jnp.dtype(dtype))
    if jnp.issubdtype(array.dtype, jnp.floating) and array.size and special:
        count = 1 + array.size // 50
        array.flat[rng.integers(0, array.size, count)] = rng.choice(special, count)
    return array


def respelling(store, spec, function, *arrays):
    program = program_of(store, function, *arrays)
    found = next(baselines.find(spec).candidates(program, Clues()), None)
    return found and found.apply(program)


def assert_equal_spelling(store, spec, function, *arrays):
    script = load(store, respelling(store, spec, function, *arrays))
    inputs = script["make_inputs"]()
    got, expected = (jax.tree.leaves(script[side](*inputs)) for side in ("fast", "slow"))
    for a, b in zip(got, expected, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        wide = "float64" if a.dtype.itemsize < 4 else a.dtype
        np.testing.assert_array_equal(np.asarray(a).astype(wide), np.asarray(b).astype(wide))


@st.composite
def convolutions(draw, features=(1, 2), groups=(1, 3), strides=(1,), holes=(1,), gaps=(1,), least_pad=0):
    """The two shapes, and the keywords of `lax.conv_general_dilated`."""
    axes = "DHW"[draw(st.integers(0, 2)) :]

    def each(choices):
        return tuple(draw(st.sampled_from(choices)) for _ in axes)

    count, per_group = draw(st.sampled_from(groups)), draw(st.sampled_from(features))
    lhs = {"N": 2, "C": count * per_group} | dict(zip(axes, each((5, 6))))
    rhs = {"O": count * draw(st.integers(1, 2)), "I": per_group} | dict(zip(axes, each((2, 1, 3)[: 5 - len(axes)])))
    layouts = tuple("".join(draw(st.permutations(list(names)))) for names in (lhs, rhs, lhs))
    keywords = {
        "window_strides": each(strides),
        "padding": list(zip(each(range(least_pad, 4)), each(range(4)))),
        "lhs_dilation": each(holes),
        "rhs_dilation": each(gaps),
        "dimension_numbers": layouts,
        "feature_group_count": count,
    }
    return [lhs[name] for name in layouts[0]], [rhs[name] for name in layouts[1]], keywords


def assert_equal_convolution(store, rule, convolution, seed):
    lhs, rhs, keywords = convolution
    arrays = numbers(seed, lhs), numbers(seed + 1, rhs, special=[])
    assert_equal_spelling(store, f"respelled:{rule}", partial(lax.conv_general_dilated, **keywords), *arrays)


@few
@given(convolutions(features=(1,), strides=(1, 2), holes=(1, 2), gaps=(1, 2), least_pad=-1), seeds)
def test_shifts(store, convolution, seed):
    assert_equal_convolution(store, "shifts", convolution, seed)


@few
@given(convolutions(holes=(2, 1, 3)), seeds)
def test_phases(store, convolution, seed):
    assume(1 < np.prod(convolution[2]["lhs_dilation"]) < 10)
    assert_equal_convolution(store, "phases", convolution, seed)


def test_an_unrolled_loop_gives_the_same_values_with_no_loop_left(store):
    def function(x, rows):
        return lax.scan(lambda c, row: (c * row + 1, c), lax.fori_loop(0, 3, lambda _, c: c * c - 1, x), rows)

    arrays = numbers(0, 4, special=[]), numbers(1, (3, 4))
    assert_equal_spelling(store, "unrolled", function, *arrays)
    script = load(store, respelling(store, "unrolled", function, *arrays))
    assert ["while" in script[side].lower(*arrays).as_text() for side in ("slow", "fast")] == [True, False]


def test_a_loop_is_not_unrolled_where_that_would_drop_work(store):
    x = numbers(0, (8, 8))
    same_each_trip = lambda x, y: lax.fori_loop(0, 4, lambda _, c: c + y @ y.T @ y, x)  # noqa: E731
    last_only = lambda x, y: lax.fori_loop(0, 4, lambda _, c: (c[0] + 1, c[0] @ y), (x, y))  # noqa: E731
    assert [respelling(store, "unrolled", each, x, x) for each in (same_each_trip, last_only)] == [None, None]
