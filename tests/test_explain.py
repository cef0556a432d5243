import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import program_of

from xlamin.baselines import Eager
from xlamin.explain.culprits import Cures, find_culprits, pass_names
from xlamin.explain.versions import Verdict, Versions, fixed_in, verdict
from xlamin.explain.workarounds import Workarounds
from xlamin.measure.budget import Budget
from xlamin.measure.lab import Lab
from xlamin.measure.profile import profile
from xlamin.program.comparison import Setup
from xlamin.program.graph import stages
from xlamin.symptoms import Run
from xlamin.symptoms.base import Evidence
from xlamin.triage.findings import Fault

RELEASES = [f"0.{minor}.0" for minor in range(1, 25)]


@pytest.fixture(scope="module")
def lab(store):
    with Lab(Setup(), store, Budget(3600)) as lab:
        yield lab


def recomputed(phase):
    reference = jnp.tan(jnp.cos(jnp.sin(phase)))
    return jnp.broadcast_to(reference, (96, *phase.shape))


@pytest.fixture(scope="module")
def program(store):
    return program_of(store, recomputed, np.random.default_rng(0).uniform(-300, 300, (64, 128)).astype(np.float32))


def test_the_hottest_kernel_leads_back_to_the_users_line(lab, program):
    hottest = profile(lab, program)[0]
    assert recomputed.__code__.co_firstlineno + 1 in [source.line for source in hottest.sources]
    assert "metadata" not in hottest.hlo


def test_pass_names_come_from_the_compiler(lab, program):
    assert "fusion" in pass_names(lab, lab.lift(Eager().compare(program)))


def test_a_culprit_must_remove_most_of_the_gap_and_pairs_are_tried(lab, program):
    class Planted(Cures):
        def remeasure(self):
            pass

        def remaining(self, options):
            disabled = set(options.get("xla_disable_hlo_passes", "").split(","))
            return 1 - 0.45 * len(disabled & helping)

    repro = lab.lift(Eager().compare(program))
    helping = set(pass_names(lab, repro)[:2])
    (culprit,), _ = find_culprits(Planted(lab, repro, Run(), Evidence(True, slow=11.0, fast=1.0)))
    assert (set(culprit.name.split(",")), culprit.removed, culprit.ratio_without) == (helping, 0.9, 2.0)
    helping = set()
    assert find_culprits(Planted(lab, repro, Run(), Evidence(True, slow=11.0, fast=1.0)))[0] == []


class Remembering(Lab):
    def lift(self, comparison):
        self.lifted = comparison
        return super().lift(comparison)


class SimulatedRun(Run):
    """The sides really run. The clock charges 2 s for each op that shares the last jit, and 2% less for each jit."""

    def time(self, trial, side):
        trial.first_call(side)
        comparison = trial.lab.lifted
        if side == "slow" or comparison.way != "staged":
            return 10.0
        parts = stages(comparison.program.ops)
        return (4.0 + 2 * sum(op.kind in ("sine", "cosine", "tan") for op in parts[-1])) * 0.98 ** len(parts)


@pytest.mark.parametrize("baseline_seconds", [4.0, 1.0], ids=["one cut closes the gap", "no cuts close it"])
def test_a_split_is_offered_at_the_users_line_with_no_needless_cut(store, program, baseline_seconds):
    evidence = Evidence(True, slow=10.0, fast=baseline_seconds)
    fault = Fault("run", "eager", "f", Setup(), 4, program, program, evidence, evidence)
    with Remembering(Setup(), store, Budget(3600)) as lab:
        workarounds = Workarounds(lab, fault, SimulatedRun())
        workarounds.try_splits([])
    (split,) = workarounds.best()
    assert (split.kind, split.before, split.after) == ("split", 10.0, pytest.approx(4 * 0.98**2))
    assert split.places == (f"tan at test_explain.py:{recomputed.__code__.co_firstlineno + 1}",)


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
    assert verdict(Evidence(False, "could not run", failed=True)).reproduces is None
    assert verdict(Evidence(False, ratio=1.28, slow=1.28, fast=1.0)).reproduces is None


def test_fixed_means_newer_and_not_back_again():
    assert fixed_in({"0.9.0": Verdict(False), "0.12.1": Verdict(False), "0.11.0": Verdict(False)}, "0.10.2") == "0.11.0"
    assert fixed_in({"0.11.0": Verdict(False), "0.12.1": Verdict(True)}, "0.10.2") is None
    assert fixed_in({"0.9.0": Verdict(False)}, "0.10.2") is None
