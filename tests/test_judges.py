"""The benchmarks' own judges, which must be able to say no."""

import importlib
import json
import subprocess
import sys

import pytest
from support import ROOT, write_script


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module


@pytest.mark.parametrize(("claimed", "factor", "differing"), [(1e-9, 1 + 1e-6, 0), (0.5, 1.01, 1)])
def test_a_bundles_judge_ignores_the_tolerance_that_the_repro_claims(tmp_path, claimed, factor, differing):
    body = f"""
        TOLERANCES = [{claimed}]
        make_inputs = lambda: (jnp.arange(1.0, 9.0),)
        slow, fast = jax.jit(lambda x: 2 * x * {factor}), lambda x: 2 * x
    """
    write_script(tmp_path / "repro.py", body)
    command = [sys.executable, ROOT / "benchmarks" / "check_bundle.py", ".", "--symptom", "mismatch", "--once"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert json.loads(printed.splitlines()[-1])["differing"] == differing


@pytest.mark.parametrize(
    ("findings", "is_right"),
    [
        ([("run", "a.py", 3)], True),
        ([("run", "a.py", 4)], False),
        ([("run", "library.py", 3)], False),
        ([("run", None, None), ("memory", "a.py", 3)], False),
    ],
)
def test_the_scoreboard_wants_the_kind_and_the_line_in_one_finding(benchmark_module, findings, is_right):
    scoreboard = benchmark_module("scoreboard")
    answer = scoreboard.Answer(0, [dict(zip(("kind", "file", "line"), each)) for each in findings], True, 1.0)
    assert scoreboard.is_right(answer, "folder/a.py", "run")
    assert scoreboard.is_right(answer, "folder/a.py", "run", (3,)) == is_right


def test_a_case_that_most_runs_miss_is_shown_as_missed(benchmark_module):
    scoreboard = benchmark_module("scoreboard")
    found = scoreboard.Answer(0, [{"kind": "run", "ratio": None, "line": 3}], True, 1.0)
    missed, outcomes = scoreboard.Answer(3, [], True, 1.0), [True, False, False]
    assert scoreboard.typical([found, missed, missed], outcomes)[0] == "nothing"
    assert scoreboard.rate(outcomes) == "**1 of 3**"


def test_a_peer_that_made_one_trial_gets_no_row(benchmark_module):
    run = benchmark_module("run")
    report = {"ops": {"original": 9, "reduced": 2}, "ratio": {"original": 3, "reduced": 4}, "progress": [(1, 9)]}
    report |= {"symptom": "run", "baseline": "eager", "trials": 40, "seconds": 20}
    peer = {"ops": 9, "ratio": 3, "seconds": run.LEAST_SECONDS, "progress": [(0, 9)]}
    result = {"report": report, "seconds": 20, "peak_bytes": 1, "passed": True, "verdict": ""}
    text = run.tables({"case": result | {"ddmin": peer | {"trials": 30}, "shrinkray": peer | {"trials": 1}}})
    assert "| ddmin |" in text and "| shrinkray |" not in text and "shrinkray is left out on case" in text


def test_a_healthy_case_may_have_a_cache_finding_only_if_all_was_examined(benchmark_module):
    scoreboard = benchmark_module("scoreboard")
    whole, partial = (scoreboard.Answer(0, [{"kind": "cache"}], is_complete, 1.0) for is_complete in (True, False))
    assert scoreboard.is_right(whole, "s.py", scoreboard.HEALTHY)
    assert not scoreboard.is_right(partial, "s.py", scoreboard.HEALTHY)
