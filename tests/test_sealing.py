"""Tracing a function again reaches nothing outside the process, whatever the script has left open."""

import socket
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from support import write_script

from xlamin.capture.recording import CaptureFolder
from xlamin.capture.run import Script
from xlamin.capture.target import Target
from xlamin.capture.tracing import TraceRequest
from xlamin.explore.retracing import Retracer

SCRIPT = """
    import logging, os, socket, sqlite3, subprocess
    logging.basicConfig(filename="run.log", level=logging.WARNING)
    raw = os.open("raw", os.O_WRONLY | os.O_CREAT)
    db = sqlite3.connect("runs.db", isolation_level=None)
    db.execute("create table runs (size)")
    counter = np.memmap("counter.bin", "int32", "w+", shape=1)
    line = socket.socket(socket.AF_UNIX)
    line.connect("socket")

    def bump():
        counter[0] += 1

    def constant():
        with jax.ensure_compile_time_eval():
            assert int(jnp.arange(4).sum() + jnp.add(1, 1)) == 8

    effects = (
        lambda: logging.warning("traced"),
        lambda: os.write(raw, b"x"),
        constant,
        lambda: db.execute("insert into runs values (1)"),
        bump,
        lambda: line.send(b"x"),
        lambda: os.rename("moved", "moved again") if os.path.exists("moved") else open("moved", "w").close(),
        lambda: subprocess.run("echo x >> child", shell=True),
    )
    functions = [jax.jit(lambda x, effect=effect: (effect(), x + 1)[1]) for effect in effects]
    for size, function in enumerate(functions):
        function(jnp.ones(size + 1))
"""


@pytest.fixture(scope="module")
def retraced(tmp_path_factory, bench):
    """Gives the script's folder, why each function could not be traced again, and what the socket received."""
    folder, captured = tmp_path_factory.mktemp("user"), CaptureFolder(tmp_path_factory.mktemp("capture"))
    with pytest.MonkeyPatch.context() as patch, socket.socket(socket.AF_UNIX) as server:
        patch.chdir(folder)
        server.bind("socket")
        server.listen()
        with Script(
            Target("script", str(write_script(folder / "s.py", SCRIPT))), captured, purpose="examine"
        ) as script:
            files = [variant.file for function in script.recording().functions for variant in function.variants]
            retracer = Retracer(script.tracing, captured, bench)
            errors = [retracer.lower(TraceRequest(file)).error for file in files]
            with server.accept()[0] as connection:
                return folder, errors, connection.recv(10)


def test_each_side_effect_has_happened_once(retraced):
    folder, _, received = retraced
    for name, word in [("run.log", "traced"), ("raw", "x"), ("child", "x")]:
        assert (folder / name).read_text().count(word) == 1
    with closing(sqlite3.connect(folder / "runs.db")) as db:
        assert db.execute("select * from runs").fetchall() == [(1,)]
    assert np.fromfile(folder / "counter.bin", "int32")[0] == 1 and received == b"x" and (folder / "moved").exists()


def test_a_function_that_only_logs_or_computes_a_constant_is_still_traced(retraced):
    errors = retraced[1]
    assert errors[:3] == [""] * 3 and all(errors[3:]) and len(errors) == 8
