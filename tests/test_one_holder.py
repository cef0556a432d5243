"""Workers on a stand-in for an accelerator, which only one process may hold and whose memory is limited."""

import dataclasses
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from planted import Tampering, repro_of
from support import program_of, stand_in, write_script

from xlamin.baselines.eager import Eager
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.run import capture
from xlamin.capture.target import Target
from xlamin.lift.script import Wording, lift
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.measure.buffers import Footprint, footprint
from xlamin.program.comparison import Setup
from xlamin.report.dumps import output_of
from xlamin.symptoms.death import Death
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.users_test import UsersTest
from xlamin.worker.allocator import MEMORY_VARIABLES, with_memory_defaults
from xlamin.worker.client import Worker, WorkerFailure
from xlamin.worker.runner import device, script

MEMORY = 40 << 20
PREALLOCATE, FRACTION = "XLA_PYTHON_CLIENT_PREALLOCATE", "XLA_PYTHON_CLIENT_MEM_FRACTION"


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    """Turns the stand-in on, and gives its file."""
    path = tmp_path_factory.mktemp("stand_in") / "device"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Setup, "uses_accelerator", True)
        for name in MEMORY_VARIABLES:
            patch.delenv(name, raising=False)
        for name, value in stand_in(path, MEMORY).items():
            patch.setenv(name, value)
        yield path


@pytest.fixture(scope="module")
def idle_bench(refusals, store):
    with Tampering(Setup(), store, Budget(600)) as bench:
        yield bench


@pytest.fixture
def bench(idle_bench, refusals):
    """Gives a bench whose warm worker holds the device, and fails the test if any process is then refused."""
    refusals.write_text("")
    idle_bench.ask(device.backends)
    yield idle_bench
    idle_bench.close_workers()
    assert not refusals.read_text()


def test_the_stand_in_refuses_a_second_process(bench, refusals):
    with Worker(bench.server()) as intruder, pytest.raises(WorkerFailure, match="in use by another process"):
        intruder.call(60, device.backends)
    assert refusals.read_text().startswith("refused")
    refusals.write_text("")


@pytest.mark.parametrize(("variables", "is_freed"), [({}, True), ({"STAND_IN_STICKY": "1"}, False)])
def test_the_stand_in_is_freed_with_the_backends_unless_it_is_sticky(tmp_path, variables, is_freed):
    code = "import fcntl, os, jax.extend.backend as b\nb.backends(), b.clear_backends()\n"
    code += "fcntl.flock(open(os.environ['STAND_IN_DEVICE']), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    environment = os.environ | stand_in(tmp_path / "device") | variables
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert run.returncode == 0 if is_freed else "BlockingIOError" in run.stderr


def test_a_worker_apart_a_fresh_one_and_another_benchs_each_get_the_device(bench, store):
    assert bench.ask_apart(device.backends) == bench.ask(device.backends)
    with bench.trial(repro_of(bench, ""), fresh=True) as trial:
        assert trial.agreement().is_same
    bench.ask(device.backends)
    with Bench(Setup(), store, Budget(600)) as other:  # as `explain --versions` has
        assert other.ask(device.backends) == bench.ask(device.backends)


@pytest.mark.parametrize("fresh", [False, True])
def test_the_workers_of_two_releases_take_turns_and_keep_their_sides(bench, monkeypatch, fresh):
    server = bench.server()
    monkeypatch.setattr(bench, "server", lambda _=None: server)  # the installed jax plays both releases
    repro = dataclasses.replace(repro_of(bench, "fast = lambda x: x + 1"), version="0.9.0")
    with bench.trial(repro, fresh=fresh) as trial:
        trial.add_options("other", {"xla_disable_hlo_passes": "fusion"})
        assert not trial.agreement().is_same
        assert all(trial.ask(script.block, side, seconds=0, least=1)[0] > 0 for side in ("fast", "other"))
        assert trial.agreement("slow", "other").is_same


def test_the_users_own_test_gets_the_device(bench):
    test = UsersTest(f"{sys.executable} -c 'import jax; jax.devices()'")
    assert test.observe(bench, repro_of(bench, ""), Effort.QUICK).status == 0


@pytest.mark.parametrize(("suspect", "is_shown"), [("os.kill(os.getpid(), 11)", True), ("1 / 0", False), ("x", False)])
def test_the_repro_of_a_crash_leaves_the_device_to_its_child(bench, store, tmp_path, suspect, is_shown):
    comparison = Eager().apply(program_of(store, lambda x: jnp.sin(x) * 2, np.float32(1)))
    repro = lift(comparison, Setup(), store, Wording("crash", seen=Death("SIGSEGV while running")))
    source = repro.source.replace("\nfast = ", f"\nimport os\nslow = lambda x: {suspect}\nfast = ")
    (repro := dataclasses.replace(repro, source=source, folder=tmp_path)).write(tmp_path)
    assert output_of(bench, repro).endswith("\nREPRODUCED") == is_shown


@pytest.mark.parametrize(("share", "fits"), [(0.3, True), (0.4, False)])
def test_the_device_needs_room_for_one_call_and_a_copy_of_the_inputs(bench, share, fits):
    """The input and the output each take this share of the device."""
    x = np.zeros(int(share * MEMORY) // 4, np.float32)
    with bench.trial(repro_of(bench, "", lambda x: -x * 2, (x,))) as trial:
        assert footprint(trial, "slow").fits == fits


def test_the_host_needs_room_only_for_the_results():
    assert Footprint(given=8, scratch=1 << 50, fits_accelerator=True).fits
    assert not Footprint(given=1 << 48, scratch=0, fits_accelerator=True).fits


def test_memory_that_another_process_holds_is_not_taken_for_free(monkeypatch):
    def refuse(*_):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")

    monkeypatch.setattr(jax.Device, "memory_stats", lambda _: {"bytes_limit": 100, "bytes_in_use": 5, "pool_bytes": 20})
    monkeypatch.setattr(jnp, "zeros", refuse)
    assert device.has_room_for(15) and not device.has_room_for(16)


@pytest.mark.parametrize(
    ("chosen", "added"),
    [
        ({}, {PREALLOCATE: "false", "XLA_CLIENT_MEM_FRACTION": "0.95"}),
        ({FRACTION: "0.5"}, {PREALLOCATE: "false"}),
        ({PREALLOCATE: "true"}, {}),
    ],
)
def test_a_workers_pool_may_grow_to_nearly_all_unless_the_user_chose(chosen, added):
    assert with_memory_defaults(chosen) == chosen | added


def test_the_script_allocates_as_it_does_alone_and_its_settings_reach_the_workers(refusals, tmp_path):
    body = f"""
        import os
        assert not {{*{MEMORY_VARIABLES}}} & {{*os.environ}}
        os.environ.update({PREALLOCATE}="true", {FRACTION}="0.9")
        jax.jit(lambda x: jnp.sin(x) * 2)(jnp.ones(3))
    """
    target = Target("script", str(write_script(tmp_path / "script.py", body)))
    (function,) = capture(target, folder := CaptureFolder(tmp_path / "capture"), "cpu", 20, 300).functions
    with Tampering(function.variants[0].setup, folder.store, Budget(600)) as bench:
        planted = f"assert (os.environ['{PREALLOCATE}'], os.environ['{FRACTION}']) == ('true', '0.9')"
        with bench.trial(repro_of(bench, planted)):
            pass
