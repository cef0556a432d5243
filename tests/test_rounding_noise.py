"""Noise, results that are not unique and random ops are no findings, and hide none."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from planted import check, examined
from support import program_of

from xlamin.baselines.against import Against
from xlamin.baselines.eager import Eager
from xlamin.explore import long_loops
from xlamin.explore.examination import Examination
from xlamin.judge import values
from xlamin.judge.pair import Pair
from xlamin.program.pairing import pair
from xlamin.symptoms.mismatch import Mismatch
from xlamin.symptoms.verdict import Holds, Rejected
from xlamin.triage import wrong_results

RNG = np.random.default_rng(0)
KEYS = RNG.normal(size=(12, 16)).astype(np.float32)
BIAS, SAMPLES = RNG.normal(size=16).astype(np.float32), RNG.normal(size=(60, 8)).astype(np.float32)


def adam_step(bias, keys):
    """A softmax ignores what is added to all its keys, so the bias has a gradient of zero in exact arithmetic."""
    gradient = jax.grad(lambda bias: jnp.sum(jax.nn.softmax(jnp.cos(keys) @ (keys + bias).T / 3) * keys[:, 0]))(bias)
    second_moment = 1e-3 * gradient**2
    return 1e-3 * gradient / (jnp.sqrt(second_moment / 1e-3) + 1e-8), second_moment


def look(bench, function, *args, planted="", baseline=None):
    bench.planted = planted
    examination = Examination(bench, program_of(bench.store, function, *args), baseline)
    return list(wrong_results.look(examination, Mismatch())), examination.notes


@pytest.mark.parametrize("baseline", [None, Eager()])
def test_noise_that_an_optimiser_scales_up_is_only_a_lead(bench, baseline):
    found, notes = look(bench, adam_step, BIAS, KEYS, baseline=baseline)
    assert not found and not notes.all_missed and notes.leads[0].startswith("Rounding changes")


def test_a_wrong_element_is_found_in_the_same_output_as_the_noise(bench):
    def flat(bias, keys):
        return jnp.concatenate([1e-3 * jnp.sin(bias), adam_step(bias, keys)[0]])

    verdict = check(bench, Mismatch(), "slow = jax.jit(lambda *x: f(*x).at[3].add(1e-3))", flat, (BIAS, KEYS))
    assert isinstance(verdict, Holds) and (verdict.seen.wrong, verdict.seen.example.index) == (1, (3,))
    assert verdict.seen.disputed > 1


def test_an_overflow_beside_noise_has_its_own_line_and_example(bench):
    def function(bias, keys):
        large = jnp.exp(bias[0] * 0 + 90)
        return *adam_step(bias, keys), jnp.log(large)

    planted = "slow = jax.jit(lambda *x: (*f(*x)[:2], jnp.float32(90)))"
    (found,), notes = look(bench, function, BIAS, KEYS, planted=planted)
    assert (found.cause, found.source.line) == (
        "its exponential overflows float32",
        function.__code__.co_firstlineno + 1,
    )
    assert "is 90 under jit, inf" in found.summary and not notes.all_missed


def test_noise_that_is_out_of_range_only_in_float64_is_not_called_an_underflow(bench):
    def function(x):
        noise = x / 7 * 7 - x
        return noise * noise * noise * noise

    planted = "slow = lambda x: f(x) + np.float32(1e-28)"
    found, notes = look(bench, function, np.abs(SAMPLES) + 1, planted=planted, baseline=Eager())
    assert not found and not notes.all_missed


@pytest.mark.parametrize("decompose", [jnp.linalg.eigh, jnp.linalg.svd])
def test_the_vectors_of_a_repeated_eigenvalue_are_no_finding(bench, decompose):
    def modes(x):
        centred = x - x.mean(0)
        return decompose(centred @ centred.T / 7)

    found, notes = look(bench, modes, SAMPLES)
    assert not found and not notes.all_missed and notes.leads[0].startswith("Rounding changes")


def test_an_eigenvector_may_have_either_sign_unless_a_patch_flips_it(bench):
    def modes(x):
        return tuple(jnp.linalg.eigh(x.T @ x))

    flipped = "slow = lambda x: (f(x)[0], -f(x)[1])"
    assert isinstance(check(bench, Mismatch(), flipped, modes, (SAMPLES,)), Rejected)
    bench.planted = ""
    edited = program_of(bench.store, lambda x: (modes(x)[0], -modes(x)[1]), SAMPLES)
    before = program_of(bench.store, modes, SAMPLES)
    assert not values.disagreement(bench, Pair(Against().apply(pair(before, edited)))).is_undecided
    seen = check(bench, Mismatch(), "slow = lambda x: (f(x)[0] + 9, -f(x)[1])", modes, (SAMPLES,)).seen
    assert (seen.wrong, seen.example.output) == (8, 0)


def test_an_op_that_is_random_by_itself_is_no_finding_and_hides_none(bench):
    def function(x):
        return x + jax.lax.rng_uniform(0.0, 1.0, x.shape), jnp.sin(x)

    found, notes = look(bench, function, BIAS)
    assert not found and not notes.all_missed and not notes.leads and "drawn anew" in notes.ruled_out[0]
    planted = "slow = jax.jit(lambda x: (f(TABLE, x)[0], f(TABLE, x)[1] + 1))"  # the shape is captured
    (*_, found), _ = examined(bench, Mismatch(), planted, function, BIAS)
    assert (found.fault.seen.wrong, found.fault.seen.example.output) == (BIAS.size, 1)


def test_a_loop_is_compared_however_large_its_body_is(bench, monkeypatch):
    def body(_, x):
        for k in range(60):
            x = jnp.sin(x) if k % 7 else jnp.cos(x) + k
        return x

    monkeypatch.setattr(long_loops, "_MOST_DISPATCHES", 20)
    monkeypatch.setattr(long_loops, "_FIRST_DISPATCHES", 1)
    found, notes = look(bench, lambda x: jax.lax.fori_loop(0, 1000, body, x), BIAS)
    assert not found and not notes.all_missed and "first trips" in notes.ruled_out[-1]
