"""Compiling for a GPU that is not there."""

import time
from importlib.metadata import version

import jax.numpy as jnp
import numpy as np
import pytest
from support import is_running, program_of

from xlamin.baselines.eager import Eager
from xlamin.baselines.option import Option
from xlamin.errors import XlaminError
from xlamin.explore.examination import Examination
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.pipeline import cards, platforms
from xlamin.program.comparison import GPU_COMPILER, Comparison, Setup
from xlamin.program.parse import load_module, parse
from xlamin.symptoms.crash import Crash
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.verdict import Unsure
from xlamin.triage.question import Question
from xlamin.worker import wheels
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import compiler, device, target

needs_compiler = pytest.mark.skipif(bool(wheels.why_no_compiler()), reason="the extra gpu-compiler is not installed")
X = np.ones((8, 12), np.float32)
DUMPED = """# A title
gpu_device_info {
  core_count: 58
  clock_rate_ghz: 2.04
  device_interconnect_info { cluster_uuid: "7a1c-99" clique_id: "4" }
}

platform_name: "CUDA"
device_description_str: "NVIDIA L4"
"""


@pytest.fixture(scope="module")
def h100(store):
    with Bench(Setup("gpu", target=cards.config_of("h100")), store, Budget(3600)) as bench:
        yield bench


def test_a_dumped_config_is_read_as_people_save_it_and_loses_what_names_the_machine(tmp_path):
    folder = tmp_path / "dépôt"
    folder.mkdir()
    (folder / "module_1.jit_f.gpu_target_config.pbtxt").write_text(DUMPED, encoding="utf-8-sig", newline="\r\n")
    config = cards.config_of(str(folder))
    assert " ".join(config.split()) == (
        "gpu_device_info { core_count: 58 clock_rate_ghz: 2.04 device_interconnect_info { } } "
        'platform_name: "CUDA" device_description_str: "NVIDIA L4"'
    )
    assert Setup(target=config).card == "NVIDIA L4"


@pytest.mark.parametrize("text", ["", "HloModule f", DUMPED.replace("CUDA", "ROCM"), DUMPED + '"""; import os'])
def test_what_is_no_config_is_refused(tmp_path, text):
    (tmp_path / "config").write_text(text)
    with pytest.raises(XlaminError, match="not the target config"):
        cards.config_of(str(tmp_path / "config"))


@pytest.mark.parametrize(
    ("backend", "target", "symptom", "message"),
    [
        (None, "h1000", None, "h100, a100, l4, b200"),
        ("gpu", "h100", None, "only one"),
        (None, "h100", "run", "needs the device"),
        (None, "h100", "mismatch", "needs the device"),
    ],
)
def test_what_a_target_cannot_do_is_refused(backend, target, symptom, message):
    with pytest.raises(XlaminError, match=message):
        platforms.choose(backend, target, Question(symptom=symptom), None)


@pytest.mark.parametrize("plugins", [{}, {"cuda13": "0.7.2"}])
def test_without_jaxlibs_own_plugin_the_command_that_installs_it_is_given(monkeypatch, plugins):
    monkeypatch.setattr(wheels, "installed_plugins", lambda: plugins)
    with pytest.raises(XlaminError, match=f"pip install .*jax-cuda13-plugin=={version('jaxlib')} nvidia-cuda-nvcc"):
        platforms.choose(None, "h100", Question(), None)


def test_a_gpus_dump_is_not_called_healthy_for_what_the_cpu_makes_of_it(monkeypatch, tmp_path):
    (tmp_path / "module_1.jit_f.gpu_target_config.pbtxt").write_text(DUMPED)
    monkeypatch.setattr(platforms, "ask_new_worker", lambda *_: ["cpu"])
    monkeypatch.setattr(wheels, "why_no_compiler", lambda: "No plugin.")
    assert "examined on the CPU. No plugin." in platforms.choose(None, None, Question(), tmp_path).missed
    monkeypatch.setattr(wheels, "why_no_compiler", lambda: "")
    chosen = platforms.choose(None, None, Question(), tmp_path)
    assert chosen.name == GPU_COMPILER and "NVIDIA L4" in chosen.target


def test_a_baseline_that_must_be_run_is_not_passed_over_in_silence(h100):
    examination = Examination(h100, program_of(h100.store, lambda x: jnp.sin(x) * 2, X), Eager())
    assert not list(*examination.candidates([])) and "only compiled for" in examination.notes.missed[0]


@needs_compiler
@pytest.mark.parametrize("card", cards.CARDS)
def test_xla_compiles_for_each_card(h100, card):
    h100.ask(target.try_compiler, config=cards.config_of(card))


@needs_compiler
def test_a_program_is_compiled_for_the_gpu_and_its_values_are_compared_on_the_cpu(h100, tmp_path):
    program, other = (program_of(h100.store, f, X) for f in (lambda x: jnp.sin(x) * 2, lambda x: jnp.sin(x) * 3))
    repro = h100.lift(Option("xla_gpu_enable_triton_gemm=false").apply(program))
    with h100.trial(repro, fresh=True, dump_to=str(tmp_path)) as trial:
        trial.first_call("slow")
        assert list(tmp_path.glob("*sm_9.0a_gpu_after_optimizations.txt"))
        assert trial.agreement(on_other_inputs=True).is_same
        trial.add("other", Comparison(other, "jit"))
        assert not trial.agreement("other").is_same


@needs_compiler
def test_a_program_that_jax_would_compile_for_the_cpu_is_not_measured(h100):
    repro = h100.lift(Comparison(program_of(h100.store, lambda: jnp.sin(jnp.arange(9.0))), "none"))
    with pytest.raises(WorkerFailure, match="NeedsDevice"), h100.trial(repro):
        pass


@needs_compiler
def test_a_sharded_program_is_compiled_for_as_many_gpus(h100):
    text = """module attributes {mhlo.num_partitions = 4 : i32} {
      sdy.mesh @mesh = <["d"=4]>
      func.func @main(%x: tensor<8x8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"d"}, {}]>}, %y: tensor<8x8xf32>)
          -> tensor<8x8xf32> {
        %sum = stablehlo.add %x, %y : tensor<8x8xf32>
        %moved = sdy.sharding_constraint %sum <@mesh, [{}, {"d"}]> : tensor<8x8xf32>
        return %moved : tensor<8x8xf32> } }"""
    with h100.trial(h100.lift(Comparison(parse(load_module(text), h100.store), "jit"))) as trial:
        assert "all-to-all" in trial.ask(compiler.optimized)
        assert trial.ask(device.environment)["device"] == "NVIDIA H100 80GB HBM3"
        assert trial.agreement().is_same


def planted(bench, compiling):
    repro = bench.lift(Comparison(program_of(bench.store, jnp.sin, X), "none"))
    code = f"\nimport os, subprocess\ndef compile(self):\n    {compiling}\njax.stages.Lowered.compile = compile"
    return type(repro)(repro.source + code)


@needs_compiler
def test_the_lack_of_a_device_is_no_crash(h100):
    repro = planted(h100, "raise jax.errors.JaxRuntimeError('INTERNAL: CUB failed: cudaErrorInvalidDevice')")
    verdict = Crash().check(h100, repro, Effort.QUICK)
    assert isinstance(verdict, Unsure) and "asks for the GPU itself" in verdict.why


@needs_compiler
def test_a_compilation_that_is_given_up_takes_its_child_processes_with_it(h100, tmp_path):
    repro = planted(h100, f"subprocess.run(['sh', '-c', 'echo $$ > {tmp_path}/pid; exec sleep 600'])")
    with h100.trial(repro, fresh=True) as trial, h100.waiting(1), pytest.raises(WorkerFailure, match="hang"):
        trial.first_call("slow")
    child = int((tmp_path / "pid").read_text())
    for _ in range(200):
        if is_running(child):
            time.sleep(0.05)
    assert not is_running(child)
