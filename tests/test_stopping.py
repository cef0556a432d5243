"""The script runs once, and at worst ends as it would after Ctrl-C. What was not seen of it is said."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from support import is_running, write_script

from xlamin import scratch
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.run import capture
from xlamin.capture.target import Target

SAVES = """
    import atexit, pathlib, time

    step = jax.jit(lambda w: w + 1)
    atexit.register(pathlib.Path("exited").touch)
    w, log = jnp.zeros(8), open("log", "w")
    try:
        while True:
            w = step(w)
            log.write("step\\n")
            with open("model", "w") as file:
                file.write("first half, ")
                file.flush()
                time.sleep(0.05)
                file.write("second half")
            pathlib.Path("started").touch()
    finally:
        np.save("w.npy", step(w) - 1)
"""


def captured(folder, body, repeat_seconds=0.3, most_seconds=60):
    script = write_script(folder / "script.py", body)
    return capture(
        Target("script", str(script)), CaptureFolder(folder / "capture"), "cpu", repeat_seconds, most_seconds
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_unwound(folder):
    assert (folder / "model").read_text() == "first half, second half"
    assert (folder / "exited").exists()
    assert np.load(folder / "w.npy")[0] == len((folder / "log").read_text().split()) > 0


def test_a_training_loop_is_stopped_between_its_writes(tmp_path):
    recording = captured(tmp_path, SAVES)
    assert_unwound(tmp_path)
    assert recording.stopped


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_unwinds_the_script_and_leaves_no_temporary_folder(tmp_path, number):
    script, temporary = write_script(tmp_path / "script.py", SAVES), tmp_path / "temporary"
    temporary.mkdir()
    command = [sys.executable, "-P", "-m", "xlamin", "check", script]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary)}, stderr=subprocess.DEVNULL) as process:
        wait_until((tmp_path / "started").exists)
        assert any(temporary.iterdir())
        process.send_signal(number)
    assert process.returncode in (130, 128 + number, -number)
    assert_unwound(tmp_path)
    assert not any(temporary.iterdir())


def test_a_call_that_never_returns_is_left_by_an_exception(tmp_path):
    body = """
        try:
            jax.jit(lambda x: lax.while_loop(lambda x: x >= 0, jnp.abs, x))(1.0).block_until_ready()
        finally:
            open("unwound", "w").close()
    """
    recording = captured(tmp_path, body, repeat_seconds=1)
    assert (tmp_path / "unwound").exists() and "still running" in recording.stopped


def test_a_script_that_ends_by_itself_keeps_its_background_processes(tmp_path):
    body = """
        import subprocess
        jax.jit(jnp.sin)(1.0)
        open("pid", "w").write(str(subprocess.Popen(["sleep", "600"]).pid))
    """
    captured(tmp_path, body)
    pid = int((tmp_path / "pid").read_text())
    assert is_running(pid)
    psutil.Process(pid).kill()


def test_the_next_run_clears_what_a_kill_left_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    left, users = tmp_path / "xlamin-scratch-1", tmp_path / "xlamin-scratch-notes"
    for folder, name in ((left, ".xlamin-scratch"), (users, "issue.md")):
        folder.mkdir()
        (folder / name).touch()
    scratch.remove_abandoned()
    assert list(tmp_path.iterdir()) == [users]


@pytest.mark.parametrize(
    ("rest", "is_missed"),
    [
        ("print(float(w))", False),
        ("print(count(w))", True),
        ("print(jax.jit(jnp.cos)(w))", True),
        ("report(w)", True),
    ],
)
def test_a_stopped_script_is_incomplete_if_another_jitted_call_may_follow(tmp_path, rest, is_missed):
    body = f"""
        step, count = jax.jit(lambda w: w + 1), jax.jit(lambda w: w * 2)
        def report(w):
            return count(w)
        w = 0.0
        for _ in range(10**9):
            w = step(w)
        {rest}
    """
    assert bool(captured(tmp_path, body).missed) == is_missed


def test_jax_in_a_child_process_is_missed(tmp_path):
    body = """
        import subprocess, sys
        jax.jit(jnp.sin)(1.0)
        subprocess.run([sys.executable, "-c", "import jax; jax.jit(abs)(1.0)"], check=True)
    """
    (missed,) = captured(tmp_path, body).missed
    assert "child process" in missed


def test_a_new_kind_of_data_is_stored_at_any_call(tmp_path):
    body = """
        count, days = jax.jit(lambda x: (x >= 0).sum()), np.random.default_rng(0).random((400, 24), np.float32)
        days[333, 7] = np.nan
        for day in days:
            count(day)
    """
    (function,), folder = captured(tmp_path, body, repeat_seconds=30).functions, CaptureFolder(tmp_path / "capture")
    stored = [folder.store.load(folder.program(variant).inputs[0]) for variant in function.variants]
    assert [bool(np.isnan(each).any()) for each in stored] == [False, True]
