"""Each rewrite's helper equals the JAX function that it stands for, with its derivatives and under vmap."""

import ast
import builtins
import symtable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jax import lax
from support import few
from test_helpers import with_derivatives

from xlamin.baselines.helper_source import under_jit
from xlamin.baselines.respellings.top_k_rounds import top_k_by_rounds
from xlamin.baselines.rewrites import REWRITES
from xlamin.baselines.rewrites.checkpoints import fori_loop_with_checkpoint, scan_with_checkpoint, with_checkpoint
from xlamin.baselines.rewrites.elimination import solve_by_elimination
from xlamin.baselines.rewrites.jacobians import jacobian_by_size
from xlamin.baselines.rewrites.mapping import map_in_batches, vmap_in_turn
from xlamin.baselines.rewrites.scanning import scan_in_turn
from xlamin.baselines.rewrites.searching import digitize_by_counting, search_by_counting
from xlamin.baselines.rewrites.triangular import cholesky_by_entries, solve_by_substitution

seeds = st.integers(0, 1000)


def normal(seed, *shape):
    return jnp.asarray(np.random.default_rng(seed).normal(size=shape), jnp.float32)


def assert_alike(rewritten, usual, *arrays, tolerance=1e-4):
    got, expected = (jax.jit(partial(with_derivatives, each))(*arrays) for each in (rewritten, usual))
    assert jax.tree.map(jax.typeof, got) == jax.tree.map(jax.typeof, expected)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected)):
        np.testing.assert_allclose(a, b, tolerance, tolerance * np.abs(np.nan_to_num(b, posinf=0, neginf=0)).max())


def primitives(function, *arrays):
    return str(jax.make_jaxpr(function)(*arrays))


@few
@example((1, None), -1, 2, 0)
@example(({"x": 0}, None), 0, None, 0)  # axes that it leaves to vmap
@given(st.sampled_from([0, -1, (0, None), [1, 0]]), st.sampled_from([0, -1]), st.sampled_from([None, 2]), seeds)
def test_vmap_in_turn(in_axes, out_axes, batch_size, seed):
    def row(given, y):
        return lax.cond(given["x"].sum() > 0, jnp.sin, jnp.cos, given["x"]) * y.sum(), 1.0 * y.max()

    def by(vmap):
        return lambda x, y: vmap(row, in_axes, out_axes=out_axes)({"x": x}, y)

    assert_alike(by(partial(vmap_in_turn, batch_size=batch_size)), by(jax.vmap), normal(seed, 5, 5), normal(1, 5, 5))


def test_vmap_in_turn_leaves_a_named_axis_to_vmap():
    mean = vmap_in_turn(lambda x: lax.pmean(x, "rows"), axis_name="rows")
    np.testing.assert_allclose(jax.jit(mean)(jnp.arange(3.0)), [1, 1, 1])


def test_map_in_batches():
    assert_alike(partial(map_in_batches, jnp.cumsum, batch_size=3), partial(lax.map, jnp.cumsum), normal(0, 7, 3))


@few
@example(True, 1, 6, 0)
@example(False, 0, 1, 0)
@given(st.booleans(), st.sampled_from([0, 1]), st.integers(1, 9), seeds)
def test_scan_in_turn(reverse, axis, length, seed):
    def combine(p, q):
        return p[0] * q[0], q[0] * p[1] + q[1]

    def by(scan):
        return lambda a, b: scan(combine, (a, b), reverse=reverse, axis=axis)[::-1]

    assert_alike(by(scan_in_turn), by(lax.associative_scan), normal(seed, length, length), normal(1, length, length))


def test_scan_in_turn_loses_no_terms_in_half_precision():
    assert jax.jit(partial(scan_in_turn, jnp.add))(jnp.ones(4096, "bfloat16"))[-1] == 4096


def test_scan_in_turn_never_combines_an_element_with_itself():
    def spread(scan, x):
        return scan(lambda p, q: jnp.sqrt(jnp.abs(q - p)), x)[1]

    slopes = (jax.jit(jax.grad(partial(spread, each))) for each in (scan_in_turn, lax.associative_scan))
    assert [slope(jnp.array([1.0, 5.0])).tolist() for slope in slopes] == [[-0.25, 0.25]] * 2


def test_checkpoints():
    def step(c, x):
        return jnp.sin(c) * x, c

    def layer(x, is_scaled, *, name):
        return jnp.tanh(x) * (2 if is_scaled and name == "wide" else 1)

    x, xs = normal(0, 3), normal(1, 5, 3)
    assert_alike(partial(scan_with_checkpoint, step, reverse=True), partial(lax.scan, step, reverse=True), x, xs)
    loops = (partial(loop, 1, 4, lambda i, c: jnp.sin(c) * i) for loop in (fori_loop_with_checkpoint, lax.fori_loop))
    assert_alike(*loops, x)
    assert_alike(*(partial(f, is_scaled=True, name="wide") for f in (with_checkpoint(layer), layer)), x)
    assert type(with_checkpoint(np.sin)(np.ones(2))) is np.ndarray


def regular(seed, batch, size):
    """Returns matrices that are well conditioned, and that need pivoting under any flip."""
    rng = np.random.default_rng(seed)
    return jnp.asarray(np.linalg.qr(rng.normal(size=(*batch, size, size)))[0] * rng.uniform(1, 2, size), jnp.float32)


@few
@example((4,), 3, "inv", 0)
@example((), 2, "vector", 0)
@given(st.sampled_from([(), (3,), (2, 2)]), st.integers(1, 4), st.sampled_from(["inv", "vector", "matrix"]), seeds)
def test_elimination(batch, size, kind, seed):
    a, right = (
        regular(seed, batch, size),
        {"vector": [normal(1, size)], "matrix": [normal(1, 1, size, 2)]}.get(kind, []),
    )
    usual = {"inv": jnp.linalg.inv}.get(kind, jnp.linalg.solve)
    assert_alike(solve_by_elimination, usual, a, *right)


@pytest.mark.parametrize("corner", [0.0, np.nan, np.inf])
def test_elimination_leaves_singular_and_infinite_matrices_to_lapack(corner):
    a = jnp.stack([jnp.eye(4), jnp.eye(4).at[0, 0].set(corner)])
    np.testing.assert_array_equal(jax.jit(jax.vmap(solve_by_elimination))(a), jax.jit(jnp.linalg.inv)(a))


def test_elimination_gives_lapacks_answer_for_matrices_that_only_rounding_makes_regular():
    for a in normal(0, 20, 3, 2) @ normal(1, 20, 2, 3):
        np.testing.assert_array_equal(jax.jit(solve_by_elimination)(a), jax.jit(jnp.linalg.inv)(a))


def test_helpers_work_within_shard_map():
    rows = {"mesh": jax.make_mesh((1,), ("rows",), (jax.sharding.AxisType.Auto,))}
    rows |= dict.fromkeys(("in_specs", "out_specs"), jax.P("rows"))
    a, counts = regular(0, (4,), 3), jnp.arange(12).reshape(4, 3)
    np.testing.assert_allclose(jax.jit(jax.shard_map(solve_by_elimination, **rows))(a), jnp.linalg.inv(a), 1e-5)
    assert jax.jit(jax.shard_map(partial(top_k_by_rounds, k=1), **rows))(counts)[0].ravel().tolist() == [2, 5, 8, 11]


def test_a_helper_can_tell_jit_from_the_other_transformations():
    assert jax.jit(lambda: int(under_jit()))()
    assert not (
        under_jit() or jax.grad(lambda x: x * under_jit())(1.0) or jax.vmap(lambda x: x * under_jit())(jnp.ones(1))
    )


def test_elimination_pivots_on_the_largest_element():
    a = jnp.array([[1e-20, 1.0], [1.0, 1.0]])
    np.testing.assert_allclose(jax.jit(solve_by_elimination)(a, jnp.array([1.0, 2.0])), [1, 1])


@pytest.mark.parametrize("rewrite", REWRITES.values(), ids=REWRITES)
def test_a_helper_stands_alone_and_has_no_function_without_a_docstring(rewrite):
    source = f"import functools, jax, jax.numpy as jnp, numpy as np\nfrom jax import lax\n{rewrite.source({})}"
    module = symtable.symtable(source, "helper.py", "exec")
    tables, known = [module], {*module.get_identifiers(), *vars(builtins)}
    for table in tables:
        tables += table.get_children()
        assert {each.get_name() for each in table.get_symbols() if each.is_global()} <= known
    assert all(ast.get_docstring(each) for each in ast.parse(rewrite.source({})).body)


@pytest.mark.parametrize(("forward", "outputs", "inputs"), [(False, 9, 2), (True, 2, 9)])
def test_jacobian_by_size(forward, outputs, inputs):
    usual, weights = jax.jacfwd if forward else jax.jacrev, normal(0, outputs, inputs)
    function = lambda scale, x: {"y": scale * jnp.tanh(weights @ x["x"])}  # noqa: E731
    rewritten = jacobian_by_size(function, 1, forward=forward)
    by = lambda jacobian: lambda x: jacobian(2.0, {"x": x})  # noqa: E731
    x = normal(1, inputs)
    assert "cond" in primitives(by(rewritten), x)
    assert_alike(by(rewritten), by(usual(function, 1)), x)


def test_jacobian_by_size_makes_no_new_nan_and_leaves_a_function_with_one_mode_alone():
    guarded = lambda x: jnp.where(x > 0, jnp.sqrt(x), 0).sum()  # noqa: E731
    assert np.isfinite(jax.jit(jacobian_by_size(guarded, forward=True))(jnp.array([-1.0, 4.0]))).all()
    kinked = jacobian_by_size(lambda x: jnp.repeat(jnp.sqrt(jax.nn.relu(x)), 3))
    np.testing.assert_array_equal(jax.jit(jax.vmap(kinked))(jnp.array([[-1.0], [4.0]]))[:, 0, 0], [0, 0.25])
    spread = jax.custom_vjp(lambda x: jnp.repeat(x, 5))
    spread.defvjp(lambda x: (spread(x), None), lambda _, y: (y.sum(keepdims=True),))
    np.testing.assert_array_equal(jax.jit(jacobian_by_size(spread))(jnp.ones(1)), np.ones((5, 1)))


def test_cholesky_by_entries_and_substitution():
    roots, b = normal(0, 4, 3, 3), normal(1, 4, 3, 2)
    positive = lambda x: x @ x.mT + jnp.eye(3)  # noqa: E731
    assert_alike(lambda x: cholesky_by_entries(positive(x)), lambda x: jnp.linalg.cholesky(positive(x)), roots)
    np.testing.assert_array_equal(jax.jit(jax.vmap(cholesky_by_entries))(roots), jnp.linalg.cholesky(roots))  # with NaN
    for lower, rows in ((True, b), (False, b[0, :, 0])):
        a = positive(roots) if lower else positive(roots[0])
        solvers = (partial(each, lower=lower) for each in (solve_by_substitution, jax.scipy.linalg.solve_triangular))
        assert_alike(*solvers, a, rows)


@pytest.mark.parametrize("is_right", [False, True])
def test_counting_finds_the_same_places_in_any_table(is_right):
    values = jnp.array([[-np.inf, -1, -0.0, 0.0], [0.5, 2, np.inf, np.nan]])
    side = "right" if is_right else "left"
    pairs = [
        [jax.jit(partial(each, side=side)) for each in (search_by_counting, jnp.searchsorted)],
        [jax.jit(lambda a, v, f=each: f(v, a, is_right)) for each in (digitize_by_counting, jnp.digitize)],
    ]
    tables = [-1, 0, 0, 2], [-np.inf, -0.0, 0.0, np.inf], [0, 1, 2, np.nan], [2, 1, 0, -1], [1, -1, 2, 0], [0] * 4
    for helper, usual in pairs:
        assert "cond" in primitives(helper, jnp.arange(4.0), values)
        for table in tables:
            got, expected = (each(jnp.array(table, "float32"), values) for each in (helper, usual))
            np.testing.assert_array_equal(got, expected, strict=True)
