"""The tracer finds a function's call sites, and a helper takes their calls. Memory is judged, as it needs no clock."""

import json
import subprocess
import sys
from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import pytest
from support import program_of, write_script, xlamin

from xlamin.baselines.rewrites import REWRITES
from xlamin.baselines.rewritten import Rewritten
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.run import Script
from xlamin.capture.target import Target
from xlamin.capture.tracing import VMAP, Substitution, TraceRequest
from xlamin.explore.examination import Examination
from xlamin.explore.retracing import Retracer
from xlamin.explore.spellings import RewriteSearch
from xlamin.program.graph import SCAN, walk
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap

SITES = """
    from jax.lax import scan as loop

    @jax.vmap
    def early(x):
        return jnp.sin(x)

    @jax.jit
    def f(x):
        y = jax.vmap(jnp.cos, 1)(x)
        return lax.fori_loop(0, 3, lambda i, c: c + 1, early(x)), loop(lambda c, r: (c + r, c), y[0], y)

    f(jnp.ones((4, 50)))
"""
SIMULATION = """
    def day(x, _):
        return x + 0.1 * jnp.sin(jnp.cos(jnp.tanh(jnp.sin(jnp.cos(x)) * x))), None

    slope = jax.jit(jax.grad(lambda x: lax.scan(day, x, length=32)[0].sum()))
    print(f"{float(slope(jnp.linspace(0, 1, 26_000)).mean()):.3f}")
"""
LAYERS = """
    def block(x):
        for _ in range(6):
            x = jnp.tanh(x @ weights)
        return x

    def loss(x):
        for _ in range(8):
            x = block(x)
        return x.sum()

    weights = jnp.eye(8) * 1.1
    jax.jit(jax.grad(loss))(jnp.ones((40_000, 8)))
"""


@pytest.fixture(scope="module")
def traced(tmp_path_factory, bench):
    folder = CaptureFolder(tmp_path_factory.mktemp("capture"))
    target = Target("script", str(write_script(tmp_path_factory.mktemp("user") / "s.py", SITES)))
    with Script(target, folder, "cpu", purpose="examine") as script:
        yield Retracer(script.tracing, folder, bench), script.recording().functions[0].variants[0].file


def sites_of(traced, *functions):
    retracer, file = traced
    return retracer.lower(TraceRequest(file, only_types=True, watched=functions)).sites


def scan_lengths(traced, **request):
    retracer, file = traced
    program = retracer.folder.read_program(retracer.lower(TraceRequest(file, **request)).file)
    return sorted(op.integer("length") for op in walk(program.ops) if op.name == SCAN)


def test_sites_are_found_under_any_name_but_not_within_jax(traced):
    found = [(each.function, each.frame.line, each.shapes[0][0]) for each in sites_of(traced, VMAP, "jax.lax.scan")]
    assert found == [(VMAP, 14, 50), (VMAP, 8, 4), ("jax.lax.scan", 15, 4)]


def test_a_helper_takes_the_calls_of_one_site_even_of_a_decorator_and_only_for_that_trace(traced):
    substitution = Substitution(REWRITES["map"].source({}), sites_of(traced, VMAP)[1:])
    assert scan_lengths(traced, substitutions=(substitution,)) == [3, 4, 50]
    assert traced[0].lower(TraceRequest(traced[1])).file == traced[1]


def test_the_tracer_shortens_loops_of_one_length(traced):
    assert scan_lengths(traced, trips=((50, 5),)) == [3, 5]


@pytest.mark.end_to_end
def test_a_gradient_that_keeps_much_is_the_users_and_gets_a_checkpoint(tmp_path):
    script = write_script(tmp_path / "s.py", SIMULATION)
    before = subprocess.run([sys.executable, script], capture_output=True, text=True).stdout
    findings = json.loads(xlamin("check", "--json", "--symptom", "memory", script).stdout)["findings"]
    (finding,) = (each for each in findings if each["kind"] == "spelling")
    assert (finding["line"], finding["command"]) == (9, None) and finding["ratio"] > 3
    assert xlamin("fix", "--write", script).returncode == 0
    assert "scan_with_checkpoint(day" in script.read_text()
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == before != ""


@pytest.mark.end_to_end
def test_a_block_that_is_called_again_and_again_is_tried_with_a_checkpoint(tmp_path):
    report = json.loads(
        xlamin("check", "--json", "--symptom", "memory", write_script(tmp_path / "s.py", LAYERS)).stdout
    )
    assert "rewritten:checkpoint" in report["functions"][-1]["memory_ratios"]


def test_a_gain_that_noise_leaves_in_doubt_is_measured_again_in_a_fresh_process(bench, store, monkeypatch):
    program = program_of(store, jnp.sin, np.ones(4, "float32"))
    unchanged = SimpleNamespace(lower=lambda request: request)
    search = RewriteSearch(Examination(bench, program), unchanged, Run(floor=1.5), 0)
    search._suspect, rewritten = (
        program,
        Rewritten("map", other=program_of(store, lambda x: -jnp.sin(-x), np.ones(4, "float32"))),
    )
    doubtful, steady = Gap(((4.0, 1.0), (1.0, 1.0), (4.0, 1.0))), Gap(((4.0, 1.0),) * 3, Effort.FRESH)
    monkeypatch.setattr(Run, "compare", lambda *_: doubtful)
    monkeypatch.setattr(Run, "observe", lambda *_: steady)
    assert search.criterion.exceeds(doubtful) is None
    assert search._first_winner([rewritten]) == (rewritten, steady)
