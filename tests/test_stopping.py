"""The script runs as under python. Only the user stops it, and what was not seen of it is said."""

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


def check_of(folder, body, **options):
    command = [sys.executable, "-P", "-m", "xlamin", "check", "--symptom", "crash", write_script(folder / "s.py", body)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 4), (signal.SIGTERM, 130)])
def test_a_signal_unwinds_the_script_and_after_ctrl_c_xlamin_goes_on(tmp_path, number, status):
    (temporary := tmp_path / "temporary").mkdir()
    with check_of(tmp_path, SAVES, env=os.environ | {"TMPDIR": str(temporary)}) as process:
        wait_until((tmp_path / "started").exists)
        assert any(temporary.iterdir())
        process.send_signal(number)
        answer, _ = process.communicate()
    assert process.returncode == status and ("you pressed Ctrl-C" in answer) == (number == signal.SIGINT)
    assert_unwound(tmp_path)
    assert not any(temporary.iterdir())


def test_a_second_ctrl_c_ends_xlamin(tmp_path):
    body = """
        import pathlib, time
        jax.jit(jnp.sin)(1.0)
        for stage in ("first", "second"):
            try:
                pathlib.Path(stage).touch()
                time.sleep(600)
            except KeyboardInterrupt:
                pass
    """
    with check_of(tmp_path, body) as process:
        for stage in ("first", "second"):
            wait_until((tmp_path / stage).exists)
            process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130


def test_the_script_has_its_stdin_and_its_cache_and_its_output_is_on_stderr(tmp_path):
    body = """
        import sys
        jax.config.update("jax_compilation_cache_dir", "cache")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        print("total", jax.jit(jnp.sum)(jnp.array([float(line) for line in sys.stdin])))
    """
    with check_of(tmp_path, body, stdin=subprocess.PIPE) as process:
        answer, errors = process.communicate("1\n2\n")
    assert "total 3.0" in errors and "total 3.0" not in answer and any((tmp_path / "cache").iterdir())


def test_a_call_that_a_worker_shows_never_to_end_is_stopped_unasked(tmp_path):
    body = "jax.jit(lambda x: lax.while_loop(lambda x: x >= 0, jnp.abs, x))(1.0).block_until_ready()"
    with check_of(tmp_path, body) as process:
        assert "[endless]" in process.communicate(timeout=300)[0]


def test_a_stop_on_the_fast_path_loses_no_donated_array(tmp_path):
    body = """
        step, w = jax.jit(lambda w: w + 1, donate_argnums=0), jnp.zeros(8)
        try:
            while True:
                w = step(w)
        finally:
            np.save("w.npy", w)
    """
    recording = captured(tmp_path, body)
    assert np.load(tmp_path / "w.npy")[0] == recording.functions[0].calls > 0
    assert "not seen" in recording.missed[0]


def test_calls_on_the_fast_path_are_all_counted_and_some_are_read(tmp_path):
    body = """
        def double(x):
            return x * 2
        step, x = jax.jit(lambda x: x + 1), jnp.zeros(8)
        ahead = jax.jit(jnp.sin).lower(x).compile()
        for _ in range(20_000):
            x = step(x)
        for _ in range(100):
            jax.jit(double)(ahead(x))
        jnp.median(x)
        for _ in range(600):
            x = jnp.cos(x)
    """
    recording = captured(tmp_path, body, None)
    assert {each.name: each.calls for each in recording.functions} == {"<lambda>": 20_000, "sin": 100, "double": 100}
    assert 0 < recording.functions[1].unread_calls < 20_000 and 599 <= recording.account.ops < 700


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
