"""The findings that answer for the parts of a run around its kernels: cache, unrolled, dispatch and nan."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import SCRIPTS, library, program_of, write_script, xlamin

from xlamin.capture.recording import PARTS, Account, CaptureFolder, Compiling, Cost, Function, Variant
from xlamin.capture.run import capture
from xlamin.capture.target import Target
from xlamin.explore.caching import share_left_by_loading
from xlamin.explore.examination import Examination
from xlamin.measure.first_run import first_run
from xlamin.program.comparison import Setup
from xlamin.program.graph import Frame, Source
from xlamin.program.python_loops import main_loop
from xlamin.program.rolling import rolled
from xlamin.triage import caching, dispatch, large_parts, nans
from xlamin.triage.findings import Triage

X = np.linspace(1, 2, 320, dtype=np.float32)


def account(lines=(), **seconds):
    return Account(dict.fromkeys(PARTS, 0.0) | seconds, list(lines), [], 0, 0)


def captured(tmp_path, body):
    target = Target("script", str(write_script(tmp_path / "s.py", body)))
    return capture(target, CaptureFolder(tmp_path / "work"), None, None, 300)


def cache_answer(bench, **compiling):
    run, result = account(compiling=6.0, imports=2.0), Triage()
    run.compiling = Compiling(**{"seconds": 6.0, "least_seconds": 1.0} | compiling)
    caching.look(bench, run, result)
    return result


def test_much_compiling_without_a_cache_gets_its_settings(bench):
    (finding,) = cache_answer(bench).findings
    assert (finding.kind, finding.fault, finding.seconds_lost) == ("cache", None, 6.0)
    assert "jax_compilation_cache_dir" in finding.fix and "min_compile_time_secs" in finding.fix
    assert not cache_answer(bench, seconds=1.0).findings


def test_a_cache_that_is_on_is_told_why_it_misses(bench):
    (finding,) = cache_answer(bench, is_cache_on=True, too_quick=5.0).findings
    assert "under 1 s" in finding.cause and "jax_compilation_cache_dir" not in finding.fix
    first_run = cache_answer(bench, is_cache_on=True)
    assert not first_run.findings and "first run" in first_run.notes[0]
    with_callbacks = cache_answer(bench, with_callbacks=5.5)
    assert not with_callbacks.findings and "host callbacks" in with_callbacks.notes[0]


@pytest.mark.parametrize("has_folder", [False, True])
def test_capture_sees_whether_the_scripts_cache_is_on(tmp_path, has_folder):
    setting = f"jax.config.update('jax_compilation_cache_dir', {str(tmp_path / 'cache')!r})\n" * has_folder
    compiling = captured(tmp_path, setting + "jax.jit(lambda x: x + 1)(np.ones(3))").account.compiling
    assert (compiling.is_cache_on, compiling.count) == (has_folder, 1)


def test_the_saving_of_a_cache_comes_from_loading_an_executable(bench, tmp_path):
    executable = jax.jit(jnp.sin).lower(X).compile().runtime_executable()
    (tmp_path / "one").write_bytes(executable.client.serialize_executable(executable))
    assert 0 < share_left_by_loading(bench, Compiling(samples=[(str(tmp_path / "one"), 1000.0)])) < 1
    assert share_left_by_loading(bench, Compiling()) is None


def builtin_sum(x):
    return sum(jnp.sin(x))


def independent(x):
    return jnp.stack([jnp.tanh(x[i] * x).max() for i in range(40)])


def recurrence(x):
    for _ in range(50):
        x = jnp.sin(x) * x + 1
    return x


def over_leaves(x):
    leaves = jnp.split(x[:300], np.cumsum(range(1, 24)))
    return jax.tree.map(lambda leaf: jnp.tanh(leaf) * jnp.sin(leaf) + 1, leaves)


@pytest.mark.parametrize(
    ("function", "name", "trips", "replacement"),
    [
        (builtin_sum, "the builtin sum", 320, "reduction"),
        (jax.value_and_grad(builtin_sum), "the builtin sum", 320, "reduction"),
        (independent, "a comprehension", 40, "vmap"),
        (recurrence, "a Python loop", 50, "scan"),
        (over_leaves, "a tree.map", 24, None),
    ],
)
def test_the_python_loop_behind_most_ops_is_named_with_its_trips(store, function, name, trips, replacement):
    program = program_of(store, function, X)
    loop = main_loop(program, rolled(program))
    assert (loop.name, loop.trips, loop.replacement) == (name, trips, replacement)


def test_a_loop_around_the_jit_is_not_unrolled(tmp_path):
    script = """
    import optax
    def main():
        for _ in range(2):
            step([jnp.ones(k) for k in range(1, 41)])
    step = jax.jit(lambda leaves: optax.tree_utils.tree_add(leaves, leaves))
    main()
    """
    library("optax")
    (variant,) = captured(tmp_path, script).functions[0].variants
    program = CaptureFolder(tmp_path / "work").program(variant)
    assert main_loop(program, program) and not main_loop(program, program, variant.callers)


def test_a_function_without_a_loop_has_none(store):
    program = program_of(store, lambda x: jnp.sum(jnp.sin(x) * x), X)
    assert main_loop(program, rolled(program)) is None


def step(calls, run_seconds, arrays=1, jitted_by=""):
    function = Function("step", Source("s.py", 3, "", ""), calls, run_seconds=run_seconds, jitted_by=jitted_by)
    function.called_at, function.variants = (
        [Frame("s.py", "main", 9, 0, 9, 0)],
        [Variant("", Setup(), 1, array_count=arrays)],
    )
    return function


def test_dispatch_tells_a_wrapper_from_many_arrays_and_from_tiny_steps():
    walking = account([Cost("python", Source("s.py", 9, "", ""), 8.0, library="flax")], python=8.0, jitted=1.0)
    wrapped = dispatch.finding(step(1000, 1.0, jitted_by="flax"), walking)
    assert (wrapped.source.line, wrapped.seconds_lost) == (9, 8.0) and "nnx.split" in wrapped.fix
    assert "900 arrays" in dispatch.finding(step(1000, 3.0, 900), account(jitted=3.0), 5e-4).cause
    assert "tiny step" in dispatch.finding(step(300_000, 3.0), account(jitted=3.0), 1e-6).cause


def test_calls_that_spend_their_time_in_kernels_are_no_dispatch_finding():
    assert not dispatch.finding(step(1000, 3.0, 900), account(jitted=3.0), 2.5e-3)
    assert not dispatch.finding(step(300_000, 3.0), account(jitted=3.0, python=100.0), 1e-6)


def examined(bench, function, x):
    examination = Examination(bench, program_of(bench.store, function, x))
    examination.run = first_run(bench, examination.suspect)
    return examination


def slope_of_a_norm(x):
    offsets = x - x[0]
    lengths = jnp.sqrt(offsets * offsets)
    return lengths.sum()


def test_the_first_nan_has_its_line_and_is_known_to_be_in_a_derivative(bench):
    (finding,) = nans.look(examined(bench, jax.grad(slope_of_a_norm), X))
    assert "derivative" in finding.cause and "jnp.sqrt" in finding.source.text and not finding.fault
    (finding,) = nans.look(examined(bench, lambda x: jnp.log(1.5 - x) + 1, X))
    assert "log" in finding.cause and "derivative" not in finding.cause


def test_a_nan_that_is_masked_or_given_is_no_finding(bench):
    assert not list(nans.look(examined(bench, lambda x: jnp.where(x < 1.5, jnp.log(1.5 - x), 0), X)))
    assert not list(nans.look(examined(bench, lambda x: x + 1, np.append(X, np.float32("nan")))))


def test_each_large_part_without_a_finding_gets_a_sentence():
    run = account([Cost("python", Source("s.py", 9, "", ""), 3.0)], python=4.0, imports=3.0, tracing=1.0)
    imports, python = large_parts.notes(run, [], [])
    assert imports.startswith("Imports") and "50% of the run, with 3.0 s at s.py:9" in python


def test_ops_outside_jit_are_still_counted_after_a_median(tmp_path):
    recording = captured(tmp_path, "x = jnp.ones(9)\njnp.median(x), jnp.var(x)\nfor _ in range(3000): x = jnp.sin(x)")
    assert recording.account.ops > 2900


def test_quick_measures_nothing_and_says_so(tmp_path):
    run = xlamin("check", "--quick", "--json", write_script(tmp_path / "s.py", "jax.jit(jnp.sin)(np.ones(3))"))
    data = json.loads(run.stdout)
    assert (run.returncode, data["functions"][0]["run_seconds"]) == (4, None) and "--quick" in data["notes"][-1]


@pytest.mark.end_to_end
def test_check_finds_the_builtin_sum_and_measures_its_rolled_form():
    findings = json.loads(xlamin("check", "--json", SCRIPTS / "edits" / "bus_fares.py").stdout)["findings"]
    (finding,) = (each for each in findings if each["kind"] == "unrolled")
    assert finding["line"] == 21 and "1,500 trips" in finding["cause"] and "as a scan" in finding["fix"]
