"""Planted faults, in real workers."""

import dataclasses
import os
import signal
import subprocess
import sys
import time

import jax.numpy as jnp
import numpy as np
import pytest
from programs import arguments
from support import is_running, program_of

from xlamin.baselines import Eager
from xlamin.measure.budget import Budget
from xlamin.measure.lab import Agreement, Lab
from xlamin.measure.statistics import SEARCH, TRIAGE
from xlamin.program.comparison import Setup
from xlamin.symptoms import Crash, Mismatch, Run
from xlamin.symptoms.base import Bar
from xlamin.symptoms.crash import signature
from xlamin.worker.client import WorkerFailure

X, Y = arguments()


class Tampering(Lab):
    """Appends code to each script, to plant a fault that no compiler has."""

    planted = ""

    def lift(self, comparison):
        repro = super().lift(comparison)
        return dataclasses.replace(repro, source=f"{repro.source}\nimport os, time\n{self.planted}")


@pytest.fixture(scope="module")
def lab(store):
    with Tampering(Setup(), store, Budget(3600)) as lab:
        yield lab


def observe(lab, symptom, planted, function=lambda x: jnp.sin(x) * 2, args=(X,), bar=Bar()):  # noqa: B008
    lab.planted = planted
    return symptom.observe(lab, Eager().compare(program_of(lab.store, function, *args)), bar)


def test_a_wrong_element_is_found_and_the_reference_shows_the_side(lab):
    evidence = observe(lab, Mismatch(), "slow = jax.jit(lambda x: f(x).at[2, 3].add(0.5))")
    assert evidence.holds and evidence.why == "1 of 96 elements are wrong"
    assert evidence.figures["slow_error"] == pytest.approx(0.5, abs=1e-5) and evidence.figures["fast_error"] < 1e-6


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
def test_rounding_is_no_wrong_result(lab, kind):
    function, planted, x = ROUNDING[kind]
    assert observe(lab, Mismatch(), planted, function, (x,)).why == "the results differ only by rounding"


def test_a_crash_keeps_its_signature_and_leaves_no_core(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = observe(lab, Crash(), "slow = lambda x: os.kill(os.getpid(), 11)")
    assert (first.holds, first.why) == (True, "SIGSEGV while compiling")
    assert not observe(lab, Crash(), "slow = lambda x: os.abort()", bar=Crash().bar(first)).holds
    assert list(tmp_path.iterdir()) == []


def test_a_hang_is_a_crash_and_the_next_trial_is_unharmed(lab):
    lab.planted = "slow = lambda x: time.sleep(999)"
    with (
        lab.trial(lab.lift(Eager().compare(program_of(lab.store, lambda x: jnp.sin(x) * 2, X)))) as trial,
        lab.waiting(0.5),
    ):
        assert Crash().in_trial(trial, Bar()).why == "a hang while compiling"
    assert observe(lab, Mismatch(), "").why == "the results agree"


def test_signatures_ignore_shapes_and_names_and_leave_out_what_is_no_crash():
    def of(message):
        return signature(WorkerFailure("error", message, compiled=False))

    assert (
        of("INTERNAL: bad f32[3,4]{1,0} at %add.7") == of("INTERNAL: bad f32[9]{0} at %mul.12") != of("INTERNAL: other")
    )
    assert of("RESOURCE_EXHAUSTED: INTERNAL allocator") == of("TypeError: the user's") == ""


@pytest.mark.parametrize(
    ("planted", "why"),
    [
        ("slow = lambda x: time.sleep(0.02) or f(x) + 1", "the two sides give different values"),
        (
            "fast = lambda x, known=f(*make_inputs()): known\nslow = lambda x: time.sleep(0.02) or f(x)",
            "the two sides give different values",
        ),
        (
            "fast = lambda x: x / 0\nslow = lambda x: time.sleep(0.02) or x / 0",
            "its results are NaN, infinite or subnormal",
        ),
    ],
)
def test_an_unfair_slowdown_does_not_count(lab, planted, why):
    evidence = observe(lab, Run(), planted)
    assert (evidence.holds, evidence.why) == (False, why)


class PageFaulting:
    """A simulated trial. The suspect maps 48 MB afresh in each call, and a used heap spares the baseline its faults."""

    def __init__(self, cold_baseline_seconds):
        self.cold_baseline_seconds = cold_baseline_seconds

    def ask(self, request, side=None, cold=False, **_):
        if request == "script.scratch_bytes":
            return 48 << 20
        return (0.04, 12_288) if side == "slow" else (self.cold_baseline_seconds, 12_288) if cold else (0.01, 0)

    def agreement(self, **_):
        return Agreement(0.0, 0.0)


@pytest.mark.parametrize(("cold_baseline_seconds", "holds"), [(0.04, False), (0.02, True)])
def test_a_gap_that_needs_a_used_heap_does_not_count(cold_baseline_seconds, holds):
    bar = Run().bar(Run().in_trial(PageFaulting(0.025), Bar(), TRIAGE))
    evidence = Run().in_trial(PageFaulting(cold_baseline_seconds), bar, SEARCH)
    assert (evidence.holds, evidence.ratio) == (holds, pytest.approx(4))
    assert evidence.figures["cold_ratio"] == 0.04 / cold_baseline_seconds


def test_each_fresh_trial_gets_a_process_that_has_run_nothing(store, tmp_path):
    with Tampering(Setup(), store, Budget(3600)) as lab:
        lab.planted = f"print(os.getpid(), file=open({str(tmp_path / 'pids')!r}, 'a'), flush=True)"
        repro = lab.lift(Eager().compare(program_of(store, lambda x: jnp.sin(x) * 2, X)))
        for _ in range(3):
            with lab.trial(repro, fresh=True):
                pass
    pids = set(map(int, (tmp_path / "pids").read_text().split()))
    assert len(pids) == 3 and not any(map(is_running, pids))


def test_no_child_outlives_a_killed_parent():
    code = "import time; from xlamin.worker.process import Child\nchild = Child(['sleep', '600'], 2)\n"
    code += "print(child.process.pid, flush=True); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        assert is_running(child)
        os.kill(parent.pid, signal.SIGKILL)
    for _ in range(200):
        time.sleep(0.05 * is_running(child))
    assert not is_running(child)
