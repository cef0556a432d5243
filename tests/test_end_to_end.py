import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import jax
import jax.numpy as jnp
import pytest
from programs import arguments
from support import SCRIPTS, judge, library, write_script, xlamin

import xlamin as api

CONV_IN_LOOP = """
    @jax.jit
    def encode(kernel, signal):
        refine = lambda _, code: jnp.tanh(lax.conv(code, kernel, (1,), "SAME"))
        return lax.fori_loop(0, 2, refine, signal - signal.mean())

    rng = np.random.default_rng(0)
    encode(rng.normal(0, 0.02, (96, 96, 3)).astype("float32"), rng.normal(size=(1, 96, 256)).astype("float32"))
"""


@pytest.mark.end_to_end
def test_a_real_slowdown_becomes_a_bundle_that_an_independent_judge_accepts(tmp_path):
    """A convolution in a loop is several times slower than op by op, on every supported jax."""
    result = xlamin("reduce", write_script(tmp_path / "s.py", CONV_IN_LOOP), "-o", tmp_path / "b", "--no-explain")
    assert result.returncode == 0, result.stdout + result.stderr
    judge(tmp_path / "b", "--max-ops", 15, "--min-ratio", 2)
    report = json.loads((tmp_path / "b" / "report.json").read_text())
    assert (report["format"], report["symptom"], report["baseline"], report["function"]) == (
        2,
        "run",
        "op-by-op",
        "encode",
    )
    assert report["output"].endswith("\nREPRODUCED")
    assert report["hlo_reproduces"] and "lax.fori_loop" in (tmp_path / "b" / "issue.md").read_text()
    with zipfile.ZipFile(tmp_path / "b" / "attachments.zip") as attached:
        assert {name.partition("/")[0] for name in attached.namelist() if "buffer-assignment" in name} == {
            "slow",
            "fast",
        }
        assert not any(str(tmp_path).encode() in attached.read(name) for name in attached.namelist())


CONV_IN_SOLVER = """
    import diffrax

    @jax.jit
    def simulate(kernel, start):
        def flow(t, field, _):
            return lax.conv(field[None], kernel, (1,), "SAME")[0] - field

        solve = dict(stepsize_controller=diffrax.PIDController(1e-3, 1e-3), max_steps=64, throw=False)
        return diffrax.diffeqsolve(diffrax.ODETerm(flow), diffrax.Tsit5(), 0, 1, 0.1, start, **solve).ys

    rng = np.random.default_rng(0)
    simulate(rng.normal(0, 0.02, (48, 48, 3)).astype("float32"), rng.normal(size=(48, 512)).astype("float32"))
"""


@pytest.mark.end_to_end
def test_a_fault_within_a_librarys_solver_is_found_at_its_line_and_reduced_from_the_record(tmp_path):
    library("diffrax")
    script = write_script(tmp_path / "s.py", CONV_IN_SOLVER)
    finding = json.loads(xlamin("check", script, "--json", "--symptom", "run").stdout)["findings"][0]
    assert "lax.conv(" in script.read_text().splitlines()[finding["line"] - 1]
    result = xlamin("reduce", script, "-o", tmp_path / "b", "--no-explain", "--symptom", "run")
    assert "that xlamin check has just made" in result.stderr and "Shown to be" in result.stdout
    judge(tmp_path / "b", "--max-ops", 20, "--min-ratio", 2, "--keeps", "convolution", "--keeps", "while")
    assert (tmp_path / "b" / "issue.md").read_text().startswith("# [XLA:CPU] convolution in a loop body runs")


def interrupted(command, out, how, steps):
    """Sends the signal once the checkpoint holds so many steps."""
    checkpoint = out / ".work" / "checkpoint.json"
    with subprocess.Popen(
        [sys.executable, "-m", "xlamin", *map(str, command)], stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and not (
            checkpoint.exists() and len(json.loads(checkpoint.read_text())["steps"]) >= steps
        ):
            time.sleep(0.02)
        os.kill(process.pid, how)
        return process.wait(), process.stderr.read()


@pytest.mark.end_to_end
def test_an_interrupted_reduction_resumes_unless_its_script_has_changed(tmp_path):
    out, script = tmp_path / "b", shutil.copy(SCRIPTS / "topk_sampling.py", tmp_path)
    command = ["reduce", script, "-o", out, "--test", "sleep 0.1; grep -q top_k", "--anonymize"]
    status, message = interrupted(command, out, signal.SIGINT, 3)
    assert status == 130 and "--resume" in message and "Traceback" not in message
    assert "lax.top_k" in (out / "repro.py").read_text() and not (out / "issue.md").exists()
    assert "--resume" in xlamin(*command).stderr
    assert "arguments were []" in xlamin(*command, "--resume", "--", "other").stderr
    assert interrupted([*command, "--resume"], out, signal.SIGKILL, 5)[0] == -signal.SIGKILL

    result = xlamin(*command, "--resume")
    assert result.returncode == 0 and "Running" not in result.stderr
    assert json.loads((out / "report.json").read_text())["ops"] == {
        "original": pytest.approx(105, abs=10),
        "reduced": 1,
    }
    public = "".join(path.read_text() for path in out.iterdir() if path.is_file() and path.suffix != ".zip")
    assert not any(name in public for name in ("topk_sampling", "next_token_probs", "logits", str(tmp_path)))
    write_script(tmp_path / "topk_sampling.py", "")
    assert "the script has changed" in xlamin(*command, "--resume").stderr


def test_the_api_takes_plain_and_jitted_functions(tmp_path):
    x, y = arguments()
    function = jax.jit(lambda tree, k: jnp.sort(tree["x"] * tree["y"])[:, :k], static_argnames="k")
    result = api.reduce(
        function, {"x": x, "y": y}, kwargs={"k": 2}, test="grep -q stablehlo.sort", output=tmp_path / "b"
    )
    assert (result.status, result.symptom, result.ops, result.bundle) == ("confirmed", "test", 2, tmp_path / "b")
    assert "&lt;lambda&gt;" in result._repr_html_()
    checked = api.check(lambda x: jnp.sin(x) + 1, x)
    assert checked.findings == () and "No fault was found" in str(checked)
