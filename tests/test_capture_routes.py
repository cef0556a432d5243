"""Each way that a script has of reaching XLA, and what is said when a script is not seen to its end."""

import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace
from support import program_of, write_script

from xlamin.capture import hooks
from xlamin.capture.arguments import traits
from xlamin.capture.clock import Clock
from xlamin.capture.recording import CaptureFolder, Function, Placement, Signature
from xlamin.capture.run import capture
from xlamin.capture.settings import accelerator_variables
from xlamin.capture.target import Target
from xlamin.program.comparison import Comparison, Setup
from xlamin.triage.recompiles import recompile_finding
from xlamin.triage.tracing import tracing_note

LIBRARY = """
    import jax, jax.numpy as jnp
    def solve(x):
        return jnp.cos(jnp.sin(x) * x) * x
    @jax.jit
    def jitted_solve(x):
        return solve(x)
"""

ROUTES = """
    import os, sys, threading
    from dataclasses import dataclass, field
    from functools import partial
    from jax.experimental.layout import Format, Layout
    from jax.sharding import Mesh, PartitionSpec as P
    os.environ["XLA_FLAGS"] = "--xla_gpu_cuda_data_dir=/opt/cuda --xla_cpu_enable_fast_math=false"
    jax.config.update("jax_num_cpu_devices", 2)
    jax.config.update("jax_optimization_level", "O0")
    assert os.path.isabs(__file__)
    os.chdir(os.path.dirname(__file__))
    sys.path.append(os.path.abspath("site-packages"))
    import solver
    x = jnp.arange(4.0)
    os.environ["XLA_FLAGS"] = "--xla_too_late=true"

    def scanned(c, a): return c + a, c
    def counted(i, c): return c * 2
    def going_on(c): return c < 3
    def repeated(c): return c + 1
    def taken(a): return a + 1
    def mapped(a): return a * a
    def replicated(a): return a * 3
    def sharded(a): return a + 4
    pmapped = jax.pmap(replicated)
    for _ in range(3):
        lax.scan(scanned, x[0], x), lax.fori_loop(0, 3, counted, x), lax.while_loop(going_on, repeated, x[0])
        lax.cond(True, taken, jnp.negative, x), lax.map(mapped, x), pmapped(x.reshape(2, 2))
    jax.shard_map(sharded, mesh=Mesh(np.array(jax.devices()), ("d",)), in_specs=P("d"), out_specs=P("d"))(x)

    def ahead(a): return a - 1
    compiled = jax.jit(ahead).lower(jax.ShapeDtypeStruct((4,), x.dtype)).compile({"xla_cpu_enable_fast_math": False})
    assert compiled(x)[0] == -1

    def make(scale):
        @jax.jit
        def closure(a): return a * scale
        return closure
    for each in [make(2), make(3), make(4), make(5)]: each(x)

    @jax.jit
    def warmed(a): return a + 5
    warmed(jnp.zeros(4)), warmed(jnp.zeros(4)), warmed(x), warmed(x + 1)

    @partial(jax.jit, static_argnums=0, donate_argnames="given")
    def update(n, step, state, given, *, kept): return {"a": state["a"] + step}, given + 1, kept + 1
    state, given, history = {"a": x * 0}, x + 1, [x + 2]
    for step in range(3):
        state, given, kept = update(1, step, state, given, kept=history[-1])
        history.append(kept)

    @jax.jit
    def placed(model, state): return model * state
    model = jax.device_put(x, jax.devices()[0])
    placed(model, placed(model, x + 1))

    @dataclass(frozen=True)
    class Filter:
        taps: np.ndarray = field(compare=False)
    @partial(jax.jit, static_argnums=1)
    def filtered(a, fir): return a * fir.taps
    filtered(x, Filter(np.ones(4)))

    def laid_out(a): return a * 6
    square = x.reshape(2, 2)
    jax.jit(laid_out, out_shardings=Format(Layout((1, 0)), square.sharding))(square)

    @jax.jit
    def solving(a):
        return solver.solve(a)
    solving(x), solver.jitted_solve(x)

    @jax.jit
    def late(a): return a + 7
    threading.Timer(0.3, late, [x]).start()
"""


def captured(folder, body, seconds=20):
    store = CaptureFolder(folder / "work")
    return store, capture(Target.of_path(write_script(folder / "s.py", body)), store, "cpu", seconds, 120)


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("routes")
    (folder / "site-packages" / "solver-1.0.dist-info").mkdir(parents=True)
    (folder / "site-packages" / "solver.py").write_text(textwrap.dedent(LIBRARY))
    store, recording = captured(folder, ROUTES)
    assert recording.missed == []
    return SimpleNamespace(folder=store, all=recording.functions, **{f.name: f for f in recording.functions})


def test_loops_branches_and_maps_are_named_after_their_bodies(routes):
    seen = {f.name: (f.jitted_by, f.calls, f.compilations) for f in routes.all if f.jitted_by != "jit"}
    assert seen == {
        "scanned": ("scan", 3, 1),
        "counted": ("scan", 3, 1),
        "repeated": ("while", 3, 1),
        "taken": ("cond", 3, 1),
        "mapped": ("scan", 3, 3),
        "replicated": ("pmap", 3, 1),
        "sharded": ("shard_map", 1, 1),
        "jitted_solve": ("solver", 1, 1),
    }
    assert routes.replicated.variants[0].devices == 2


def test_only_the_top_level_map_recompiles(routes):
    (finding,) = filter(None, (recompile_finding(f) for f in routes.all if f is not routes.placed))
    assert (finding.function, finding.count) == ("mapped", 3) and "lax.map(mapped, x)" in finding.source.text


def test_closures_from_one_factory_are_different_functions(routes):
    assert [f.compilations for f in routes.all if f.name == "closure"] == [1, 1, 1, 1]


def test_a_thread_that_outlasts_the_script_and_a_static_array_are_recorded(routes):
    assert routes.late.calls == routes.filtered.calls == 1


def test_a_compiled_object_gives_its_options_and_its_data(routes):
    (variant,) = routes.ahead.variants
    assert (routes.ahead.compilations, variant.calls) == (1, 1)
    assert variant.setup.compiler_options == {"xla_cpu_enable_fast_math": False}
    assert routes.folder.program(variant).inputs[0].high == 3


def test_a_warm_up_on_zeros_does_not_hide_the_next_data(routes):
    stored = [(routes.folder.program(each).inputs[0].high, each.calls) for each in routes.warmed.variants]
    assert stored == [(0, 2), (3, 2)]


def test_only_state_that_is_let_go_and_not_donated_counts_as_replaced(routes):
    (variant,) = routes.update.variants
    names = {each.var.id: each.name for each in routes.folder.program(variant).inputs}
    assert [(names[each.input], each.position, each.argument) for each in variant.replaced] == [
        ("state['a']", 2, "state")
    ]


def test_the_stack_holds_the_jit_and_the_first_call(routes):
    made, called = routes.warmed.source.stack
    lines = Path(made.path).read_text().splitlines()
    assert lines[made.line - 1][made.column : made.end_column] == "jax.jit"
    assert lines[called.line - 1][called.column : called.end_column] == "warmed(jnp.zeros(4))"


def test_a_committed_input_is_a_finding_if_the_second_compilation_is_costly(routes):
    first, second = routes.placed.signatures
    assert len(routes.placed.variants) == 1
    cheap, costly = (replace(routes.placed, signatures=[first, replace(second, seconds=s)]) for s in (0.4, 0.6))
    assert recompile_finding(cheap) is None
    assert recompile_finding(costly).count == 2 and "`state` is committed" in recompile_finding(costly).cause


@pytest.mark.parametrize(("second", "word"), [(Placement("b", "a"), "sharding"), (Placement("a", "b"), "layout")])
def test_a_change_of_sharding_or_layout_is_named(second, word):
    signatures = [Signature(2.0, {"x": "float32[2]"}, placements={"x": each}) for each in (Placement("a", "a"), second)]
    assert word in recompile_finding(Function("f", None, compilations=2, signatures=signatures)).cause


def test_settings_travel_or_leave_a_note(routes):
    (variant,) = routes.laid_out.variants
    assert variant.setup.config == {"jax_optimization_level": "O0"}
    assert variant.setup.xla_flags == "--xla_cpu_enable_fast_math=false"
    assert variant.setup.local == {"XLA_FLAGS": "--xla_gpu_cuda_data_dir=/opt/cuda"}
    assert variant.setup.published(None).local == {}
    assert "layouts" in variant.notes[0] and not any("layouts" in note for note in routes.warmed.variants[0].notes)


def test_advice_names_a_library_and_the_calling_line(routes):
    notes = {f.name: tracing_note(replace(f, trace_seconds=60)) for f in routes.all}
    assert f"come from solver, called at s.py:{routes.solving.source.line + 2}" in notes["solving"]
    assert f"compiled by solver, called at s.py:{routes.solving.source.line + 3}" in notes["jitted_solve"]
    assert "lax.scan" in notes["warmed"] and "lax.scan" not in notes["solving"] + notes["jitted_solve"]


def test_x64_is_published_only_if_the_script_had_it_or_the_repro_needs_it(store):
    narrow = program_of(store, lambda x: x + 1, np.float32(1))
    wide = replace(
        narrow,
        inputs=tuple(replace(i, var=replace(i.var, type=replace(i.var.type, dtype="uint64"))) for i in narrow.inputs),
    )
    added = Setup(x64=True, is_x64_added=True)
    assert [added.published(Comparison(each, "eager")).x64 for each in (narrow, wide)] == [False, True]
    assert Setup(x64=True).published(Comparison(narrow, "eager")).x64


def test_workers_get_the_gpu_that_the_script_used():
    second = SimpleNamespace(platform="gpu", local_hardware_id=1, client=SimpleNamespace(platform_version="cuda 12"))
    assert accelerator_variables({"CUDA_VISIBLE_DEVICES": "4, 6", "HOME": "/"}, "cpu,cuda", [second]) == {
        "CUDA_VISIBLE_DEVICES": "6",
        "JAX_PLATFORMS": "cuda,cpu",
    }
    assert accelerator_variables({}, None, [second]) == {"CUDA_VISIBLE_DEVICES": "1"}
    assert accelerator_variables({}, None, [second, second]) == {}


def test_what_follows_a_death_is_missed_and_an_error_of_ours_is_not_the_scripts(tmp_path):
    _, recording = captured(
        tmp_path,
        """
        import threading
        from xlamin.capture import programs
        jax.jit(jnp.sin)(1.0)
        programs.store_variant = None
        assert jax.jit(jnp.negative)(1.0) == -1
        thread = threading.Thread(target=lambda: 1 / 0)
        thread.start(), thread.join()
        np.load("absent.npy")
        """,
    )
    assert "no fault of your script" in recording.functions[1].variants[0].problem
    thread, script = recording.missed
    assert "ZeroDivisionError" in thread and "FileNotFoundError" in script


def test_loading_uses_no_capture_time_and_a_call_that_never_returns_is_cut_off(tmp_path):
    _, recording = captured(
        tmp_path,
        """
        import time
        jax.jit(jnp.sin)(1.0)
        time.sleep(2)
        lax.while_loop(lambda x: x > 0, lambda x: x + 1, 1.0)
        """,
        seconds=1,
    )
    assert [function.calls for function in recording.functions] == [1, 0]
    assert "still running" in recording.stopped and recording.functions[1].unfinished_seconds > 0


def test_the_clock_counts_repeats_since_the_last_new_call_and_not_the_loading_between_them():
    now = [0.0]
    clock = Clock(lambda: now[0])
    for calls in range(1, 5):
        now[0] += 102
        clock.tick(calls, call_seconds=2)
    assert clock.repeating_seconds == 12
    clock.saw_new()
    now[0] += 50
    clock.tick(4, call_seconds=2)
    assert clock.repeating_seconds == 0


@pytest.mark.parametrize(
    ("first", "later", "carried", "is_new"),
    [
        ([0.0], [2.0], set(), True),
        ([np.ones(2)], [np.arange(2)], set(), True),
        ([np.arange(2.0)], [np.array([1, np.nan])], set(), True),
        ([np.zeros(2)], [np.arange(2)], {0}, True),
        ([np.arange(2), np.zeros(2)], [np.arange(2), np.arange(2)], set(), True),
        ([np.arange(2), np.zeros(2)], [np.arange(2), np.arange(2)], {1}, False),
        ([np.arange(2), 0], [np.arange(2) * 5, 1], set(), False),
    ],
)
def test_which_later_data_is_new(first, later, carried, is_new):
    assert bool(traits(later, carried, set(), set()) - traits(first, set(), set(), set())) == is_new


def test_a_call_is_traced_without_hooks():
    call = hooks.call_of(lambda x, y: x + 1, [np.ones(2)], {"y": 0})
    assert len(call.arrays) == 2 and "stablehlo.add" in str(call.lower(None).stablehlo())
