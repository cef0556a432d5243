import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import program_of

from xlamin.baselines.barrier import Barrier
from xlamin.baselines.eager import Eager
from xlamin.explain.culprits import find_culprits, pass_names
from xlamin.explain.versions import Verdict, Versions, fixed_in, outcome
from xlamin.explain.workarounds import advice
from xlamin.explore.evidence import Result
from xlamin.explore.explorer import Explorer
from xlamin.measure.first_run import first_run
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap, Rejected, Unsure

RELEASES = [f"0.{minor}.0" for minor in range(1, 25)]


def recomputed(phase):
    reference = jnp.tan(jnp.cos(jnp.sin(phase)))
    return jnp.broadcast_to(reference, (96, *phase.shape))


@pytest.fixture(scope="module")
def program(store):
    return program_of(store, recomputed, np.random.default_rng(0).uniform(-300, 300, (64, 128)).astype(np.float32))


def test_the_hottest_kernel_leads_back_to_the_users_line(bench, program):
    hottest = first_run(bench, program).kernels[0]
    assert recomputed.__code__.co_firstlineno + 1 in [source.line for source in hottest.sources]
    assert "metadata" not in hottest.hlo


def test_a_kernel_inside_a_loop_leads_back_to_its_own_line(bench, store):
    def function(x):
        return jax.lax.fori_loop(0, 3, lambda _, phase: recomputed(phase)[0], x)

    hottest = first_run(bench, program_of(store, function, np.ones((256, 256), np.float32).cumsum(0))).kernels[0]
    assert hottest.sources[0].line == recomputed.__code__.co_firstlineno + 1


def test_pass_names_come_from_the_compiler_with_fusion_first_and_no_inliner(bench, store):
    inner = jax.jit(lambda x: jnp.sin(x) * 2)
    names = pass_names(bench, bench.lift(Eager().apply(program_of(store, lambda x: inner(x) + x, np.float32([1, 2])))))
    assert names[0].endswith("fusion") and not any("inliner" in name for name in names)


def scripted(bench, program, removes):
    """`removes` gives the share of the gap that goes with a set of passes and options."""

    class Scripted(Explorer):
        def _build(self, batch):
            pass

        def _measured(self, option):
            return Result(option.choice, Gap(((11.0, 11.0 - 10 * removes(set(option.label.split(",")))),)))

    return Scripted(bench, Run(), bench.lift(Eager().apply(program)), Gap(((11.0, 1.0),)))


def culprits(bench, program, removes, removes_in_original=None):
    original = removes_in_original and scripted(bench, program, removes_in_original)
    return find_culprits(scripted(bench, program, removes), original)[0]


def test_a_culprit_must_help_the_original_too(bench, program):
    first, *_, last = pass_names(bench, bench.lift(Eager().apply(program)))
    (culprit,) = culprits(bench, program, lambda off: 0.9 * bool(off & {first, last}), lambda off: 0.5 * (last in off))
    assert (culprit.name, culprit.removed_in_original) == (last, 0.5)


def test_one_unlucky_measurement_changes_no_culprit(bench, program):
    first, *_, last = pass_names(bench, bench.lift(Eager().apply(program)))
    shares = {first: iter([0.5, 0.9, 0.95]), last: iter([0.9, 0.0, 0.1])}
    found = culprits(bench, program, lambda off: next(shares.get(min(off), iter([0.0]))))
    assert [(each.name, each.removed) for each in found] == [(first, 0.9)]


def test_two_options_that_cure_only_together_are_found(bench, program):
    pair = {pass_names(bench, bench.lift(Eager().apply(program)))[-1], "xla_cpu_multi_thread_eigen=false"}
    (culprit,) = culprits(bench, program, lambda off: 0.9 if pair <= off else 0.0)
    assert (set(culprit.name.split(",")), culprit.removed, culprit.ratio_without) == (pair, 0.9, 2.0)
    assert culprit.option.options == culprit.options
    assert culprits(bench, program, lambda off: 0.0) == []


def test_one_pass_that_nearly_cures_is_named_before_several_that_do(bench, program):
    first = pass_names(bench, bench.lift(Eager().apply(program)))[0]
    (culprit,) = culprits(bench, program, lambda off: (first in off) * (0.75 if len(off) < 3 else 0.95))
    assert (culprit.name, culprit.removed) == (first, 0.75)


def test_the_parts_of_a_combination_are_measured_again_alone(bench, program):
    first = pass_names(bench, bench.lift(Eager().apply(program)))[0]
    alone = iter([0.1, 0.7, 0.75])
    (culprit,) = culprits(bench, program, lambda off: next(alone) if off == {first} else 0.9 * (first in off))
    assert (culprit.name, culprit.removed) == (first, 0.7)


@given(st.integers(1, 20), st.integers(0, 3), st.integers(1, 8))
def test_bisect_finds_both_ends_in_few_installs(first, offset, length):
    bad = RELEASES[first : first + offset + length]
    versions = Versions(lambda version: Verdict(version in bad))
    expected = {"first_bad": bad[0]} | ({} if bad[-1] == RELEASES[-1] else {"first_fixed": RELEASES[first + len(bad)]})
    assert versions.bisect(RELEASES, bad[offset]) == expected
    assert len(versions.verdicts) <= 12


def test_an_untested_release_is_never_taken_for_good():
    versions = Versions(lambda version: Verdict(None if version < "0.5" else True))
    assert versions.bisect(RELEASES[:9], "0.9.0") == {}
    assert fixed_in({"0.11.0": Verdict(None)}, "0.10.2") is None
    assert outcome(Unsure("could not run")).reproduces is None
    assert outcome(Rejected("1.28x", Gap(((1.28, 1.0),)))).reproduces is None
    assert outcome(Rejected("another crash", is_absent=False)).reproduces is None
    assert outcome(Rejected("1.00x", Gap(((1.0, 1.0),)))).reproduces is False


def test_fixed_means_newer_and_not_back_again():
    assert fixed_in({"0.9.0": Verdict(False), "0.12.1": Verdict(False), "0.11.0": Verdict(False)}, "0.10.2") == "0.11.0"
    assert fixed_in({"0.11.0": Verdict(False), "0.12.1": Verdict(True)}, "0.10.2") is None
    assert fixed_in({"0.9.0": Verdict(False)}, "0.10.2") is None


def test_advice_leads_up_to_places_only_where_there_are_some(program):
    placed, unplaced = Barrier(at=(program.ops[0].results[0].id,)), Barrier()
    assert placed.places(program) and advice(placed, program).endswith(" at:")
    assert advice(unplaced, program).endswith(" at a place for which the program gives no source line.")
