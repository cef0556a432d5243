"""Each rule against the op that it replaces, through the lifted script, on values with ties and NaNs."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from jax import lax
from support import assert_same, few, load, program_of

from xlamin import baselines
from xlamin.baselines.base import Choice, Clues
from xlamin.errors import XlaminError
from xlamin.measure.profile import Kernel

SPECIAL = [np.nan, -np.nan, np.inf, -np.inf, -0.0]
seeds = st.integers(0, 1000)


def dtypes(*names):
    return st.sampled_from(names)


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
    got, expected = script["fast"](*script["make_inputs"]()), jax.jit(function)(*arrays)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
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


def assert_equal_convolution(store, rule, convolution, seed, dtype="float32"):
    lhs, rhs, keywords = convolution
    arrays = numbers(seed, lhs, dtype), numbers(seed + 1, rhs, dtype, special=[])
    assert_equal_spelling(store, f"respelled:{rule}", partial(lax.conv_general_dilated, **keywords), *arrays)


@few
@given(
    convolutions(features=(1,), strides=(1, 2), holes=(1, 2), gaps=(1, 2), least_pad=-1),
    seeds,
    dtypes("float32", "bfloat16"),
)
def test_shifts(store, convolution, seed, dtype):
    assert_equal_convolution(store, "shifts", convolution, seed, dtype)


@few
@given(convolutions(holes=(2, 1, 3)), seeds)
def test_phases(store, convolution, seed):
    assume(1 < np.prod(convolution[2]["lhs_dilation"]) < 10)
    assert_equal_convolution(store, "phases", convolution, seed)


@few
@given(convolutions(features=(2,), groups=(2, 3), strides=(1, 2), holes=(1, 2), gaps=(1, 2)), seeds)
def test_groups(store, convolution, seed):
    assert_equal_convolution(store, "groups", convolution, seed)


@few
@given(
    convolutions(features=(1, 2, 5), strides=(1, 2), holes=(1, 2), gaps=(1, 2), least_pad=-1),
    seeds,
    dtypes("int32", "int8", "float32"),
)
def test_taps(store, convolution, seed, dtype):
    assert_equal_convolution(store, "taps", convolution, seed, dtype)


@few
@given(convolutions(features=(1,), groups=(3,), strides=(1, 2), gaps=(1, 2)), seeds)
def test_filter_sums(store, convolution, seed):
    lhs, rhs, keywords = convolution
    rhs[keywords["dimension_numbers"][1].index("O")] = 3
    conv, kernel = partial(lax.conv_general_dilated, **keywords), jax.ShapeDtypeStruct(rhs, "float32")
    x = numbers(seed, lhs)
    y = numbers(seed, jax.eval_shape(conv, x, kernel).shape, special=[])
    gradient = lambda x, y: jax.linear_transpose(partial(conv, x), kernel)(y)  # noqa: E731
    assert_equal_spelling(store, "respelled:filter-sums", gradient, x, y)


MONOIDS = [(-np.inf, lax.max, "float32"), (0, lax.add, "float32"), (1, lax.min, "int32"), (np.inf, lax.min, "bfloat16")]
monoids, axes = st.sampled_from(MONOIDS), st.integers(0, 2)
pairs = lambda low, high: st.tuples(st.integers(low, high), st.integers(low, high))  # noqa: E731


@pytest.mark.parametrize("rule", ["window-shifts", "window-axes"])
@few
@given(monoids, pairs(3, 4), pairs(1, 2), st.tuples(pairs(0, 2), pairs(0, 2)), seeds)
def test_windows(store, rule, monoid, window, strides, padding, seed):
    start, combine, dtype = monoid

    def pool(x):
        return lax.reduce_window(x, np.array(start, x.dtype), combine, (1, *window), (1, *strides), ((0, 0), *padding))

    assert_equal_spelling(store, f"respelled:{rule}", pool, numbers(seed, (2, 9, 8), dtype))


@few
@given(st.sampled_from([lax.cummax, lax.cumsum, lax.cummin, lax.cumprod]), axes, st.booleans(), seeds)
def test_running(store, function, axis, reverse, seed):
    x = numbers(seed, (4, 5, 6))
    assert_equal_spelling(store, "respelled:running", partial(function, axis=axis, reverse=reverse), x)


@few
@given(st.sampled_from([MONOIDS[0], MONOIDS[3]]), pairs(2, 3), pairs(1, 3), st.sampled_from(["SAME", "VALID"]), seeds)
def test_pool_gradient(store, monoid, window, strides, padding, seed):
    def pool(x):
        return lax.reduce_window(x, *monoid[:2], (1, *window), (1, *strides), padding)

    x = numbers(seed, (2, 9, 8))
    y = numbers(seed + 1, jax.eval_shape(pool, x).shape)
    assert_equal_spelling(store, "respelled:pool-gradient", lambda x, y: jax.vjp(pool, x)[1](y), x, y)


@few
@given(
    st.sampled_from([*MONOIDS[:2], (2**31 - 1, lax.min, "int32"), (-1, lax.bitwise_and, "int32")]),
    st.integers(2, 8),
    seeds,
)
def test_short_axis(store, monoid, length, seed):
    start, combine, dtype = monoid
    reduced = lambda x: lax.reduce(x, np.array(start, x.dtype), combine, (1,))  # noqa: E731
    assert_equal_spelling(store, "respelled:short-axis", reduced, numbers(seed, (30, length), dtype))


def test_a_reduction_that_starts_from_no_identity_is_not_split(store):
    at_most_one = lambda x: lax.reduce(x, np.int32(1), lax.min, (1,))  # noqa: E731
    assert respelling(store, "respelled:short-axis", at_most_one, numbers(0, (30, 2), "int32")) is None


@few
@given(st.sampled_from([jnp.argmax, jnp.argmin]), st.integers(0, 1), dtypes("float32", "int32", "bfloat16"), seeds)
def test_arg_extreme(store, function, axis, dtype, seed):
    assert_equal_spelling(store, "respelled:arg-extreme", partial(function, axis=axis), numbers(seed, (40, 33), dtype))


@few
@given(dtypes("bfloat16", "float16"), st.integers(1, 40), seeds)
def test_wide_top_k(store, dtype, k, seed):
    assert_equal_spelling(store, "respelled:wide-top-k", partial(lax.top_k, k=k), numbers(seed, (9, 40), dtype))


@few
@given(dtypes("float64", "int32"), st.integers(1, 40), seeds)
def test_top_k_rounds(store, dtype, k, seed):
    with jax.enable_x64(dtype == "float64"):
        assert_equal_spelling(store, "respelled:top-k-rounds", partial(lax.top_k, k=k), numbers(seed, (9, 40), dtype))


@few
@given(dtypes("int8", "uint16"), st.sampled_from(["bij,bjk->bik", "bij,bkj->ik"]), seeds)
def test_wide_dot(store, dtype, subscripts, seed):
    x = numbers(seed, (2, 9, 9), dtype) * 41
    assert_equal_spelling(store, "respelled:wide-dot", partial(jnp.einsum, subscripts), x, x[::-1])


@few
@given(monoids, st.integers(64, 90), pairs(0, 70), seeds)
def test_window_blocks(store, monoid, length, padding, seed):
    start, combine, dtype = monoid

    def slide(x):
        return lax.reduce_window(x, np.array(start, x.dtype), combine, (length, 1), (1, 1), (padding, (0, 0)))

    x = numbers(seed, (300, 2), dtype, special=[])
    x[seed % 300, 0] = 7 if dtype == "int32" else np.nan
    assert_equal_spelling(store, "respelled:window-blocks", slide, x)


@few
@given(st.sampled_from(["full", "same", "valid"]), st.integers(2, 9), seeds)
def test_numpy_correlate(store, mode, taps, seed):
    arrays = numbers(seed, 60), numbers(seed + 1, taps, special=[])
    assert_equal_spelling(store, "numpy:correlate", partial(jnp.convolve, mode=mode), *arrays)


def bits_of(x):
    """So that the order of zeros and NaNs counts."""
    return lax.bitcast_convert_type(x, f"uint{8 * x.itemsize}")


@pytest.mark.parametrize("spec", ["respelled:integer-sort", "numpy:sort"])
@few
@given(st.sampled_from([[*SPECIAL, 1e-40, -1e-41], [np.inf, -np.inf]]), dtypes("float32", "float16"), axes, seeds)
def test_sorts(store, spec, special, dtype, axis, seed):
    x = numbers(seed, (20, 6, 30), dtype, special)
    assert_equal_spelling(store, spec, lambda x: bits_of(jnp.sort(x, axis)), x)


@few
@given(dtypes("float32", "uint32", "float16", "int8"), axes, st.booleans(), seeds)
def test_numpy_argsort(store, dtype, axis, descending, seed):
    x = numbers(seed, (20, 6, 30), dtype, [*SPECIAL, 1e-40, -1e-41])
    spec = "numpy:sort-by-key" if descending else "numpy:argsort"  # JAX then sorts the reversed positions
    assert_equal_spelling(store, spec, lambda x: jnp.argsort(x, axis, descending=descending) + 1, x)


@few
@given(dtypes("float32", "int32"), axes, seeds)
def test_sorting_network(store, dtype, axis, seed):
    x = numbers(seed, (7, 2, 6), dtype)
    both = lambda x: (bits_of(jnp.sort(x, axis)), jnp.argsort(x, axis))  # noqa: E731
    assert_equal_spelling(store, "respelled:sorting-network", both, x)


def test_numpy_sorts_arrays_by_a_wide_key(store):
    with jax.enable_x64(True):
        arrays = numbers(0, (5, 300), "float64"), numbers(1, (5, 300))
        assert_equal_spelling(store, "numpy:sort-by-key", lambda keys, x: lax.sort((keys, x)), *arrays)


@few
@given(st.sampled_from(["ij,jk", "ij,kj", "ji,j", "ij,ij"]), seeds)
def test_numpy_dot(store, subscripts, seed):
    x, y = ([5] * len(each) for each in subscripts.split(","))
    arrays = numbers(seed, x, special=[np.nan]) * np.complex64(1 + 2j), numbers(seed, y, "complex64") + np.complex64(1j)
    assert_equal_spelling(store, "numpy:dot", partial(jnp.einsum, subscripts), *arrays)


def test_numpy_ufuncs(store):
    def function(x, y):
        return [f(x) for f in (lax.sin, lax.cos, lax.tan, lax.cbrt, lax.log)] + [lax.pow(x, y), lax.atan2(x, y)]

    x, y = np.meshgrid(*[np.float32([*SPECIAL, 0, 1, -1, 0.5, -2.5, 3, 40])] * 2)
    script = load(store, respelling(store, "numpy:ufunc", function, x, y))
    assert script["source"].count("numpy_ufunc(") == 1 + 7
    assert_same(script["fast"](x, y), script["slow"](x, y), 1e-5)


def test_a_sort_with_two_keys_or_inside_a_loop_is_not_given_to_numpy(store):
    x = numbers(0, 9)
    assert not respelling(store, "numpy", lambda x: lax.sort((x, -x), num_keys=2), x)
    assert not respelling(store, "numpy", lambda x: lax.fori_loop(0, 2, lambda _, c: -jnp.sort(c), x), x)


def test_only_ops_with_a_fifth_of_the_time_are_respelled(store):
    program = program_of(store, lambda x: jnp.argsort(jnp.exp(x)) * 2, numbers(0, 9))
    (sort,) = (op for op in program.ops if op.kind == "sort")

    def candidates(share, backend="cpu"):
        kernels = [Kernel("sort", share, share, (sort.id,), (), "")]
        return list(baselines.find("numpy").candidates(program, Clues(kernels, backend)))

    assert candidates(0.15) == candidates(0.9, "gpu") == []
    (found,) = candidates(0.25)
    assert found == baselines.restore(found.choice) and found.places(program) == (str(sort.source),)


def test_a_convolution_is_tried_though_another_op_of_its_fusion_has_more_work(store):
    def separable(x, depthwise, pointwise):
        return lax.conv_general_dilated(x, depthwise, (1,), "SAME", feature_group_count=4)[0] @ pointwise

    program = program_of(store, separable, *(np.ones(shape, np.float32) for shape in ((1, 4, 8), (4, 1, 3), (8, 64))))
    convolution, product = program.ops[0].id, program.ops[-1].id
    clues = Clues([Kernel("library", 1.0, 1.0, (product, convolution), (), "")])
    assert next(baselines.find("respelled").candidates(program, clues)).choice == Choice(
        "respelled:shifts", (convolution,)
    )


def test_an_unknown_rule_is_refused_with_the_known_ones():
    with pytest.raises(XlaminError, match="Choose among: shifts"):
        baselines.find("respelled:faster")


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
