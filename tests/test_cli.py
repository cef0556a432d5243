import errno
import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import DATA, write_script

from xlamin import storage
from xlamin.baselines.stages import Stages
from xlamin.cli import main
from xlamin.report.folder import locked
from xlamin.symptoms.compile import Compile
from xlamin.symptoms.verdict import Gap

TINY = "def f(x): return jnp.sin(x) + 1\njax.jit(f)(np.ones(3))"
UNHASHED_SETTINGS = """
    class Settings:
        rate = 0.5

    def step(settings, x):
        return x * settings.rate

    step = jax.jit(step, static_argnums=0)
    for _ in range(12):
        step(Settings(), np.ones(3))
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_help_does_not_import_jax():
    code = "import sys, xlamin.cli\nxlamin.cli.main(['reduce', '--help'], standalone_mode=False)\n"
    code += "assert 'jax' not in sys.modules"
    assert (
        "--no-explain"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    )


@pytest.mark.parametrize(
    ("body", "options", "words"),
    [
        (None, [], "s.py does not exist"),
        ("def f(:", [], "SyntaxError"),
        ("def prepare():\n  raise KeyError('mine')\nprepare()", [], "failed with KeyError: 'mine'"),
        ("jax.jit(lambda x: 1 if x else 2)(1.0)", [], "TracerBoolConversionError"),
        ("raise SystemExit('usage: s.py N')", [], "exited with status 1"),
        ("jnp.sin(1.0)", [], "made no jitted call"),
        (TINY, ["--function", "g"], "Choose among those seen: f."),
        (TINY, ["--backend", "abacus"], "no backend 'abacus' here. Choose among: cpu"),
        (TINY, ["--baseline", "best"], "no baseline 'best'"),
        (TINY, ["--test", "./no-such-test"], "--test could not be run"),
        (
            TINY + "\ndef g(x): return jnp.cos(x) + 1\njax.jit(g)(np.ones(3))",
            ["--against", "g"],
            "g gives other values",
        ),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, body, options, words):
    if body:
        write_script(tmp_path / "s.py", body)
    result = run("reduce", "s.py", "-o", "out", *options)
    assert result.exit_code == 1 and words in result.stderr and result.stderr.count("Error: ") <= 2
    assert "xlamin/" not in result.stderr and not (tmp_path / "out").exists()


def test_wrong_usage_exits_2():
    assert [
        run(*words.split()).exit_code
        for words in ("reduce", "reduce s.py --test t --against g", "reduce s.py --budget 0")
    ] == [2, 2, 2]


@pytest.mark.parametrize("resume", [[], ["--resume"]])
def test_a_folder_with_other_files_is_left_alone(tmp_path, resume):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "repro.py").write_text("mine")
    result = run("reduce", write_script(tmp_path / "s.py", TINY), "-o", "out", *resume)
    assert result.exit_code == 1 and "never overwrites" in result.stderr
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]


def test_two_runs_cannot_share_a_folder(tmp_path):
    (tmp_path / "out").mkdir()
    with locked(tmp_path / "out"):
        assert "Another xlamin" in run("reduce", write_script(tmp_path / "s.py", TINY), "-o", "out").stderr


def test_a_failed_write_keeps_the_old_file(tmp_path):
    storage.write_text(tmp_path / "a", "old")
    with pytest.raises(OSError), storage.replacing(tmp_path / "a") as file:
        file.write(b"ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_one_matrix_product_gets_no_draft(tmp_path):
    script = write_script(tmp_path / "s.py", "jax.jit(jnp.matmul)(*np.random.default_rng(0).random((2, 900, 900)))")
    result = run("reduce", script, "-o", "out", "--no-explain")
    assert result.exit_code == 3 and "Ruled out for matmul" in result.stdout and not (tmp_path / "out").exists()


def test_check_names_a_static_argument_and_reduce_prints_the_same_fix_though_it_compiles_slowly(monkeypatch):
    def plant_slow_compile(examination, criterion, replaced):
        if isinstance(criterion, Compile):
            yield examination.fault(criterion, Stages(), Gap(((0.002, 0.001),)))

    monkeypatch.setattr("xlamin.explore.driver.faults", plant_slow_compile)
    script = write_script(Path("s.py"), UNHASHED_SETTINGS)
    finding, lesser = json.loads(run("check", script, "--json").stdout)["findings"]
    assert (finding["kind"], finding["function"], finding["count"], finding["line"]) == ("recompile", "step", 12, 12)
    assert "`settings`" in finding["cause"] and lesser["kind"] == "compile"
    result = run("reduce", script)
    assert result.exit_code == 3 and finding["fix"] in result.stdout


def test_check_reads_a_log():
    result = run("check", DATA / "recompile_projection.jax-0.4.31.log")
    assert result.exit_code == 0 and "[recompile] to_full compiled 6 times" in result.stdout


def test_slow_tracing_is_reported_as_no_bug_of_xlas(tmp_path):
    script = write_script(tmp_path / "s.py", "import time\njax.jit(lambda x: time.sleep(1.2) or x + 1)(1.0)")
    result = run("check", script)
    assert result.exit_code == 3 and "tracing in Python, which is no XLA bug" in result.stdout
