"""Each function that a patch may add equals the JAX function that it stands for, on any call of it.

`make robustness` runs these with many more examples.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jax import lax
from support import few
from test_respellings import SPECIAL, convolutions, dtypes, numbers, seeds

from xlamin.baselines.respellings.integer_sort import sort_as_integers
from xlamin.baselines.respellings.shifts import conv_by_shifts
from xlamin.baselines.respellings.top_k_rounds import top_k_by_rounds

HARD = [[], [np.inf, -np.inf], [*SPECIAL, 1e-40, -1e-41, 3e38]]
NHWC = {"window_strides": (1, 1), "padding": "SAME", "dimension_numbers": ("NHWC", "HWIO", "NHWC")}


def with_derivatives(function, *arrays):
    """Returns the values and their batch under vmap, and for floats the forward and reverse derivatives."""

    def direction(like):
        return (1 + jnp.arange(like.size) % 3).reshape(like.shape).astype(like.dtype)

    found = [function(*arrays), jax.vmap(function)(*(jnp.stack([x, jnp.flip(x)]) for x in arrays))]
    if jnp.issubdtype(arrays[0].dtype, jnp.floating):
        first = lambda *arrays: jax.tree.leaves(function(*arrays))[0]  # noqa: E731
        output, pull_back = jax.vjp(first, *arrays)
        found += [jax.jvp(first, arrays, tuple(map(direction, arrays)))[1], pull_back(direction(output))]
    return found


def assert_stands_for(helper, usual, arrays, keywords, *, has_exact_zeros=False):
    """The arrays hold small whole numbers, so that no order of summing rounds."""
    got, expected = (jax.jit(partial(with_derivatives, partial(each, **keywords)))(*arrays) for each in (helper, usual))
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected)):
        assert jax.typeof(a) == jax.typeof(b)
        np.testing.assert_array_equal(np.asarray(a).astype(float), np.asarray(b).astype(float))
    if has_exact_zeros:
        a, b = (np.asarray(jax.tree.leaves(each)[0]).astype(float) for each in (got, expected))
        np.testing.assert_array_equal(np.signbit(a[a == 0]), np.signbit(b[b == 0]))


@few
@example(([1, 5, 5, 3], [3, 3, 3, 6], NHWC), 0, "float32", [])  # an ordinary one, on the line of a depthwise one
@example(([1, 5, 5, 3], [3, 3, 1, 6], NHWC | {"feature_group_count": 3}), 0, "float32", SPECIAL)
@example(([2, 5, 5, 1], [3, 3, 1, 2], NHWC | {"batch_group_count": 2}), 0, "float32", [])
@example(
    ([1, 5, 5, 2], [3, 3, 1, 2], NHWC | {"feature_group_count": 2, "preferred_element_type": "int32"}), 0, "int8", []
)
@given(
    convolutions(strides=(1, 2), holes=(1, 2), gaps=(1, 2), least_pad=-1),
    seeds,
    dtypes("float32", "int32"),
    st.sampled_from([[], SPECIAL]),
)
def test_a_convolution(convolution, seed, dtype, special):
    lhs, rhs, keywords = convolution
    arrays = numbers(seed, lhs, dtype, special), numbers(seed + 1, rhs, dtype, special=[])
    assert_stands_for(conv_by_shifts, lax.conv_general_dilated, arrays, keywords)


@few
@example({}, "float32", [], 0)  # whose gradient goes through the bits
@example({"descending": True}, "float32", [], 0)
@given(
    st.sampled_from([{}, {"axis": 0}, {"axis": None}, {"stable": False}]),
    dtypes("float32", "float16", "bfloat16", "int32"),
    st.sampled_from(HARD),
    seeds,
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_sort(keywords, dtype, special, seed):
    arrays = [numbers(seed, (7, 30), dtype, special)]
    assert_stands_for(sort_as_integers, jnp.sort, arrays, keywords, has_exact_zeros=True)


@few
@example(None, {"k": 3}, HARD[2], 0)
@example("int32", {"k": 2, "axis": 0}, [], 0)
@given(
    dtypes(None, "float16", "float32", "int32", "uint8"),
    st.fixed_dictionaries({"k": st.integers(0, 80)}),
    st.sampled_from(HARD),
    seeds,
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_top_k(dtype, keywords, special, seed):
    with jax.enable_x64(True):
        arrays = [numbers(seed, (5, 80), dtype or "float64", special)]
        assert_stands_for(top_k_by_rounds, lax.top_k, arrays, keywords, has_exact_zeros=True)


def test_numpy_arrays_outside_jit_give_what_they_gave():
    x = np.random.default_rng(0).normal(size=(1, 4, 4, 1))
    calls = [
        (sort_as_integers, jnp.sort, (x,), {}),
        (top_k_by_rounds, lax.top_k, (x, 1), {}),
        (conv_by_shifts, lax.conv_general_dilated, (x, x.reshape(4, 4, 1, 1)), NHWC),
    ]
    for helper, usual, args, keywords in calls:
        jax.tree.map(
            partial(np.testing.assert_array_equal, strict=True), helper(*args, **keywords), usual(*args, **keywords)
        )
