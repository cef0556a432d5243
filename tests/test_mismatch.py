import jax
import jax.numpy as jnp
import numpy as np
import pytest
from planted import X, check, examined
from support import load, program_of

from xlamin.baselines.eager import Eager
from xlamin.baselines.op_by_op import OpByOp
from xlamin.explore import long_loops
from xlamin.explore.examination import Examination
from xlamin.lift.script import Wording, lift
from xlamin.measure import arbiter
from xlamin.program.comparison import Setup
from xlamin.program.precision import product_epsilon
from xlamin.program.tolerance import tolerances
from xlamin.symptoms.difference import Difference
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.mismatch import Mismatch
from xlamin.symptoms.verdict import Holds, Rejected, Unsure


def test_a_wrong_element_is_confirmed_and_the_reference_shows_the_side(bench):
    verdict = check(bench, Mismatch(), "slow = jax.jit(lambda x: f(x).at[2, 3].add(0.5))", effort=Effort.FINAL)
    seen = verdict.seen
    assert isinstance(verdict, Holds) and (seen.wrong, seen.total, seen.processes) == (1, 96, 3)
    assert seen.slow_error == pytest.approx(0.5, abs=1e-5) and seen.fast_error < 1e-6
    assert "element [2, 3] of computed output 0 (float32[8, 12], from line" in Mismatch().describe(seen, Eager())


def test_a_wrong_result_in_one_process_only_is_not_confirmed(bench, tmp_path):
    planted = f"once = not os.path.exists({str(tmp_path / 'ran')!r})\nopen({str(tmp_path / 'ran')!r}, 'w')\n"
    verdict = check(bench, Mismatch(), planted + "slow = lambda x: f(x) + once", effort=Effort.FINAL)
    assert isinstance(verdict, Unsure)


def chaotic(x):
    for _ in range(30):
        x = 3.99 * x * (1 - x)
    return x


ROUNDING = {
    "reassociation": (lambda x: (x + 1e6) - 1e6, "slow = lambda x: x", X),
    "fused multiply-add": (
        lambda x: x * x - x * x,
        "slow = lambda x: np.float32(np.array(x, float) ** 2 - np.array(x) ** 2)",
        X,
    ),
    "ill-conditioning": (chaotic, "slow = lambda x: f(x * np.float32(1 + 2e-7))", X),
    "a flipped comparison": (
        lambda x: (x * 3 > 1).astype(int),
        "slow = lambda x: f(x * 1.0000002)",
        np.float32([1 / 3, 0.1]),
    ),
}


@pytest.mark.parametrize("kind", ROUNDING)
def test_rounding_is_no_wrong_result(bench, kind):
    function, planted, x = ROUNDING[kind]
    assert check(bench, Mismatch(), planted, function, (x,)).why == "the results differ only by rounding"


@pytest.mark.parametrize(
    ("function", "factor", "is_wrong"),
    [
        (lambda x: jnp.sin(x) * 2, 1.0018, True),
        (lambda x: jnp.sin(x) * 2, 1.00001, False),
        (lambda x: jnp.cumsum(jnp.tile(x, (40, 40)).ravel() ** 2), 1.0018, False),  # so long a sum may be that far off
        (lambda x: (jnp.sin(x) * 2).astype(jnp.float16), 1.0018, False),
    ],
)
def test_the_tolerance_follows_the_dtype_and_the_computation(bench, function, factor, is_wrong):
    verdict = check(bench, Mismatch(), f"slow = lambda x: f(x) * {factor}", function, (X,))
    assert (type(verdict), verdict.seen.is_slight) == (Holds if is_wrong else Rejected, is_wrong)


def test_float64_is_held_to_its_own_digits_and_a_large_error_may_not_shrink_to_a_slight_one(bench):
    with jax.enable_x64(True):
        program = program_of(bench.store, lambda x: jnp.sin(x) * 2, np.asarray(X, float))
    assert tolerances(program, "cpu") == [1e-10]
    assert isinstance(check(bench, Mismatch().keeping(Difference(wrong=1)), "slow = lambda x: f(x) * 1.0018"), Rejected)


def test_an_infinite_or_chaotic_output_hides_no_wrong_one(bench):
    planted = "slow = lambda x: (f(x)[0], f(x * np.float32(1 + 2e-7))[1], f(x)[2] + 1)"
    verdict = check(bench, Mismatch(), planted, lambda x: (x / 0, chaotic(x), x * 2), (X,))
    assert (verdict.seen.wrong, verdict.seen.example.output) == (X.size, 2)


def test_a_nan_under_jit_is_wrong_though_rounding_could_make_it_unless_the_fault_was_finite(bench):
    def root(x):
        return jnp.sqrt(x * x - x * x)

    planted = "slow = lambda x: f(x).at[0, 0].set(np.nan)"
    seen = check(bench, Mismatch(), planted, root, (X,)).seen
    assert (seen.wrong, seen.non_finite) == (1, 1)
    assert isinstance(check(bench, Mismatch().keeping(seen), planted, root, (X,)), Holds)
    assert isinstance(check(bench, Mismatch().keeping(Difference(True, wrong=5)), planted, root, (X,)), Rejected)


def test_the_search_does_not_drift_to_a_program_at_the_edge_of_nan(bench):
    planted = "slow = lambda *x: f(*x).at[0, 0].set(np.nan)"
    sound = check(bench, Mismatch(), planted, lambda x: jnp.sqrt(x) * 2, (X,)).seen
    at_the_edge = lambda x, y: jnp.sqrt(x - y), (X, X)
    assert isinstance(check(bench, Mismatch(), planted, *at_the_edge), Holds)
    assert isinstance(check(bench, Mismatch().keeping(sound), planted, *at_the_edge), Rejected)


def test_tf32_is_rounding_on_a_gpu_and_wrong_on_a_cpu(bench, monkeypatch):
    x = np.float32([[1 + 2**-12, -1]] * 4)
    planted = "slow = lambda x: f(lax.reduce_precision(x, 8, 10))\nfrom jax import lax"

    def verdict(precision):
        return check(bench, Mismatch(), planted, lambda x: jnp.dot(x, jnp.ones(2), precision=precision) * 2, (x,))

    assert isinstance(verdict("default"), Holds)
    monkeypatch.setattr(arbiter, "product_epsilon", lambda op, _: product_epsilon(op, "gpu"))
    assert verdict("default").why == "the results differ only by rounding"
    assert isinstance(verdict("highest"), Holds)


def test_the_reference_has_the_same_random_bits_and_does_linear_algebra_in_float64(store):
    def function(key, matrix):
        return jax.random.uniform(key, (5,)), jnp.linalg.solve(matrix, jnp.ones(7))

    key, hilbert = jax.random.PRNGKey(0), np.float32(1 / (1 + np.arange(7) + np.arange(7)[:, None]))
    comparison = Eager().apply(program_of(store, function, key, hilbert))
    scope = {"__name__": "repro"}
    exec(lift(comparison, Setup(), store, Wording("mismatch"), in_place=True).source, scope)
    uniform, solution = scope["reference"](*scope["make_inputs"]())
    np.testing.assert_array_equal(uniform, function(key, hilbert)[0])
    np.testing.assert_allclose(solution, np.linalg.solve(hilbert.astype(float), np.ones(7)), rtol=1e-6)


def test_the_repro_prints_its_reference_and_blames_only_the_side_that_is_off(store, capsys):
    comparison = Eager().apply(program_of(store, lambda x: jnp.sin(x) * 2, X))
    scope = {"__name__": "repro"}
    exec(lift(comparison, Setup(), store, Wording("mismatch"), in_place=True).source, scope)
    right = scope["fast"]
    for side, last_line in (("slow", "REPRODUCED"), ("fast", "NOT REPRODUCED")):
        scope |= {"slow": right, "fast": right, side: lambda x: right(x) + 1}
        scope["main"](scope["make_inputs"]())
        printed = capsys.readouterr().out
        assert "reference [" in printed and printed.splitlines()[-1] == last_line


def masked(x):
    logs = jnp.log(x)
    return logs * (x > 0)


def underflowing(x):
    small = jnp.exp(-100 - x)
    return small * jnp.exp(85 + x)


def overflowing_in_a_loop(x):
    def step(_, y):
        half = y * 0.5
        large = jnp.exp(half + 90)
        return jnp.log(large) - 90

    return jax.lax.fori_loop(0, 3, step, x) + 1


# Each with what an optimiser may make of it, the cause, and the line within the function.
UNSTABLE = {
    masked: ("jnp.where(x > 0, jnp.log(x), 0)", "multiplies a NaN or an infinity by zero", 2),
    underflowing: ("jnp.exp(-15 + 0 * x)", "underflows float32", 1),
    overflowing_in_a_loop: ("x / 8 + 1", "overflows float32", 3),
}


@pytest.mark.parametrize("function", UNSTABLE)
def test_a_baseline_that_leaves_the_range_is_the_users_with_its_line(bench, function):
    simplified, cause, line = UNSTABLE[function]
    (found,), examination = examined(
        bench, Mismatch(), f"slow = lambda x: {simplified}", function, np.float32([0, 0.5])
    )
    assert found.kind == "unstable" and cause in found.cause and not examination.notes.all_missed
    assert found.source.line == function.__code__.co_firstlineno + line


def test_a_fragile_nan_is_the_users_if_the_ways_without_jit_disagree(bench):
    def function(x, y):
        x = x + y
        return jnp.sqrt((x * y) ** 2 - x * x * y * y) + jnp.sum((y > 1) * jnp.sqrt(y - 1) >= 0)

    inputs = np.random.default_rng(87).uniform(0.1, 2, (2, 16)).astype(np.float32)
    found, _ = examined(bench, Mismatch(), "", function, *inputs)
    assert [each.kind for each in found] == ["unstable"]


def test_a_finite_result_of_a_masked_nan_is_the_users_too(bench):
    planted = "slow = lambda x: jnp.sum(jnp.where(x > 0, jnp.log(x), 0) > -1)"
    (found,), _ = examined(bench, Mismatch(), planted, lambda x: jnp.sum(masked(x) > -1), np.float32([0, 0.5]))
    assert found.kind == "unstable"


def test_a_difference_that_the_reference_cannot_settle_is_missed(bench):
    found, examination = examined(bench, Mismatch(), "slow = lambda x: f(x) + 1\nfast = lambda x: f(x) + 2", masked, X)
    assert not found and "does not show which side" in examination.notes.missed[0]


@pytest.mark.parametrize("is_counted", [True, False])
def test_a_loop_too_long_to_run_op_by_op_is_compared_in_its_first_trips(bench, monkeypatch, is_counted):
    def function(x):
        if is_counted:
            return jax.lax.scan(lambda total, row: (total + row, total * 2), jnp.ones(1), x)
        return jax.lax.while_loop(lambda total: total < 1e6, lambda total: total + 1, x[0] + 1)

    monkeypatch.setattr(long_loops, "_MOST_DISPATCHES", 20_000 if is_counted else 200)
    monkeypatch.setattr(long_loops, "_FIRST_DISPATCHES", 1)
    examination = Examination(bench, program_of(bench.store, function, np.arange(500, dtype=np.float32)))
    ((part, _),) = long_loops.first_trips(examination, long_loops.too_long(examination))
    scope = load(bench.store, OpByOp().apply(part))
    got = [x.tolist() for x in jax.tree.leaves(scope["fast"](*scope["make_inputs"]()))]
    assert got == ([[2.0], [[2.0], [2.0]]] if is_counted else [3.0])


def counting_numbers(x):
    doubled = x * 2
    is_number = jnp.abs(doubled) >= 0
    return jnp.sum(is_number), jnp.min(jnp.where(x > 9, x, jnp.inf))


def softened(x):
    logits = x / 0.07
    return jnp.exp(logits - jnp.max(logits, axis=1, keepdims=True))


@pytest.mark.parametrize(
    "function, x, cause",
    [
        (counting_numbers, np.float32([1, np.nan, 2]), "an algebraic simplification"),
        (softened, np.full((4, 64), -1e9, np.float32), "a fused multiply-add of a product that is computed twice"),
    ],
)
def test_a_fault_of_xla_is_found_with_its_line_and_cause(bench, function, x, cause):
    if all(map(np.allclose, jax.tree.leaves(jax.jit(function)(x)), jax.tree.leaves(function(jnp.asarray(x))))):
        pytest.skip("this jax lacks the fault")
    (*_, found), _ = examined(bench, Mismatch(), "", function, x)
    assert cause in found.fault.seen.cause and found.source.line == function.__code__.co_firstlineno + 2


def test_nested_while_loops_are_counted_as_they_run_and_not_as_they_might(bench):
    def nested(x, depth=5):
        step = (lambda y: nested(y, depth - 1)) if depth else jnp.cos
        return jax.lax.while_loop(lambda s: s[0] < 1, lambda s: (s[0] + 1, step(s[1])), (x * 0, x))[1]

    bench.planted = ""
    assert long_loops.too_long(Examination(bench, program_of(bench.store, nested, np.float32(1)))) is None
