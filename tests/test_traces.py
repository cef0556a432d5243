"""Reading the profiler's trace of each backend, and what is said of time that it does not explain."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import program_of

from xlamin.explain.kernels import duplicated_work, named_first, unasked_exchange
from xlamin.measure.bench import Trial
from xlamin.measure.collectives import Collective
from xlamin.measure.first_run import first_run
from xlamin.measure.profile import UNNAMED
from xlamin.report import leads
from xlamin.triage.findings import Row
from xlamin.worker.runner import compiler, script, trace


def plane(name, lines):
    """Builds a plane of a real trace. Each line is a list of (event's name, microseconds, `hlo_op` or None)."""
    names = list(dict.fromkeys(event for events in lines.values() for event, _, _ in events))
    text = f'name: "{name}" stat_metadata {{ key: 1 value {{ id: 1 name: "hlo_op" }} }}'
    for id, event in enumerate(names, 1):
        text += f" event_metadata {{ key: {id} value {{ id: {id} name: {json.dumps(event)} }} }}"
    for line, events in lines.items():
        text += f' lines {{ name: "{line}"'
        for position, (event, microseconds, op) in enumerate(events):
            stat = f'stats {{ metadata_id: 1 str_value: "{op}" }}' if op else ""
            times = f"offset_ps: {position * 10**9} duration_ps: {microseconds * 10**6}"
            text += f" events {{ metadata_id: {names.index(event) + 1} {times} {stat} }}"
        text += " }"
    return next(iter(jax.profiler.ProfileData.from_text_proto(f"planes {{ {text} }}").planes))


def microseconds_and_runs(planes, backend, calls):
    times = trace.instruction_times(planes, backend, calls)
    return {name: (round(seconds * 1e6), runs) for name, (seconds, runs) in times.items()}


HOST = {"python": [("sort.1", 900, "sort.1")]}


def test_on_a_gpu_an_instruction_has_all_its_kernels_and_unnamed_ones_are_kept():
    call = [("histogram", 2, "sort.1"), ("sweep", 5, "sort.1"), ("sweep", 5, "sort.1"), ("MemcpyD2H", 3, None)]
    planes = [plane("/host:CPU", HOST), plane("/device:GPU:0", {"Stream #13(Compute)": call * 2})]
    assert microseconds_and_runs(planes, "gpu", 2) == {"sort.1": (12, 1), trace.NO_INSTRUCTION: (3, 1)}


def test_on_a_tpu_instructions_are_read_from_their_own_line():
    ops = [("%fusion.2 = f32[8]{0} fusion(f32[8]{0} %x), kind=kLoop", 7, None), ("copy.1", 1, None)]
    planes = [plane("/device:TPU:0", {"XLA Modules": [("jit_f(1)", 8, None)], "XLA Ops": ops})]
    assert microseconds_and_runs(planes, "tpu", 1) == {"fusion.2": (7, 1), "copy.1": (1, 1)}


def test_the_hosts_launches_never_pass_for_a_devices_kernels():
    assert microseconds_and_runs([plane("/host:CPU", HOST)], "gpu", 1) == {}


def test_a_gpu_is_profiled_without_command_buffers(monkeypatch):
    compile, asked = jax.stages.Lowered.compile, []

    def noting_options(lowered, compiler_options=None):
        asked.append(compiler_options)
        return compile(lowered, compiler_options)

    def jitted_with_command_buffers(*_):
        pytest.fail("the usual compilation was profiled")

    jitted_with_command_buffers.lower = jax.jit(jnp.sin).lower
    monkeypatch.setattr(jax.stages.Lowered, "compile", noting_options)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(script, "sides", {"slow": jitted_with_command_buffers})
    monkeypatch.setattr(script, "inputs", [np.ones(8, np.float32)])
    compiler.profile(calls=2)
    assert asked == [{"xla_gpu_enable_command_buffer": ""}]


@pytest.fixture(scope="module")
def program(store):
    return program_of(store, lambda x: jnp.sort(jnp.sin(x)), np.random.default_rng(0).random(4096, np.float32))


def change_profile(monkeypatch, change):
    ask = Trial.ask

    def changed(trial, request, *side, **arguments):
        reply = ask(trial, request, *side, **arguments)
        return change(reply) if request is compiler.profile else reply

    monkeypatch.setattr(Trial, "ask", changed)


def test_time_with_no_name_is_shown_and_the_rest_is_not_scaled_up(bench, program, monkeypatch):
    assert UNNAMED not in [kernel.name for kernel in first_run(bench, program).kernels]
    change_profile(monkeypatch, lambda times: times | {"": (3 * sum(seconds for seconds, _ in times.values()), 1)})
    kernels = first_run(bench, program).kernels
    assert sum(kernel.share for kernel in kernels[1:]) == pytest.approx(0.25)
    assert next(leads.of_kernels(kernels)) == f"   75%  {UNNAMED}"
    assert not list(duplicated_work(program, kernels))
    assert named_first(kernels) == [*kernels[1:], kernels[0]]


def test_a_profile_that_names_nothing_is_said_to_be_unreadable(bench, program, monkeypatch):
    change_profile(monkeypatch, lambda _: {"command_buffer_0": (1.0, 1)})
    row = Row("f", None, 1, 1, 0.0, 0.0, run_seconds=0.01, kernels=first_run(bench, program).kernels)
    (line,) = leads.of_function(row, None)
    assert "no kernel could be read" in line


def test_a_gather_is_a_cause_only_where_the_program_did_not_ask_for_it():
    found = [Collective("all-reduce", 1.0), Collective("all-gather", 0.5)]
    assert ["`all-gather`" in each for each in unasked_exchange([7], found)] == [True]
    assert not list(unasked_exchange([], found))


def test_the_kernels_into_which_xla_takes_an_op_apart_are_all_blamed_on_it(bench, store):
    program = program_of(store, lambda x: jnp.cumsum(2 * x, 0), np.ones((120, 40, 30), "float32"))
    kernels = [each for each in first_run(bench, program).kernels if each.name != UNNAMED]
    assert kernels and all(program.ops[-1].id in each.ops for each in kernels)
