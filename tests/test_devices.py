"""What a real accelerator needs of xlamin, as far as that can be seen without one."""

import sys

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from planted import repro_of
from support import DATA, is_running

import xlamin
from xlamin.cli import main
from xlamin.measure.lab import Lab, Trial
from xlamin.program.callbacks import cut_callbacks
from xlamin.program.comparison import Setup
from xlamin.program.parse import load_module, parse
from xlamin.report import draft, upstream
from xlamin.report.bundle import Bundle
from xlamin.symptoms import Compile, Run
from xlamin.symptoms.gap import Gap
from xlamin.symptoms.verdict import Effort, Holds, Rejected
from xlamin.worker.client import WorkerFailure


@pytest.fixture
def as_accelerator(lab, monkeypatch):
    """The workers still run on the CPU."""
    monkeypatch.setattr(Setup, "uses_accelerator", True)
    return lab


def test_a_worker_that_failed_on_an_accelerator_is_not_used_again(as_accelerator):
    lab = as_accelerator
    before = lab.worker().pid
    with pytest.raises(WorkerFailure), lab.trial(repro_of(lab, "raise RuntimeError('CUDA_ERROR_ILLEGAL_ADDRESS')")):
        pass
    assert lab.worker().pid != before and not is_running(before)


def test_a_fresh_process_has_the_accelerator_to_itself(as_accelerator):
    lab = as_accelerator
    warm = lab.worker().pid
    with lab.trial(repro_of(lab, ""), fresh=True):
        assert not is_running(warm)


def test_on_an_accelerator_no_timed_compilation_follows_another_in_its_process(as_accelerator, monkeypatch):
    lab, processes = as_accelerator, []
    monkeypatch.setattr(Trial, "warm_compiler", lambda _: None)
    monkeypatch.setattr(Trial, "first_call", lambda trial, side: processes.append(trial.own.pid) or 1.0)
    Compile().observe(lab, repro_of(lab, ""), Effort.QUICK)
    assert len(set(processes)) == len(processes) >= 2


@pytest.mark.parametrize(("launch", "verdict"), [(2e-5, Holds), (2e-4, Rejected)])
def test_the_least_gap_on_an_accelerator_follows_its_launches(as_accelerator, monkeypatch, launch, verdict):
    assert as_accelerator.call(as_accelerator.worker(), "device.empty_call_seconds") > 0
    monkeypatch.setattr(Lab, "call", lambda *_: launch)
    monkeypatch.setattr(Lab, "worker", lambda _: None)
    monkeypatch.setattr(Run, "observe", lambda *_: Gap(((2.5e-4, 5e-5),) * 20))
    assert isinstance(Run().check(Lab(Setup("gpu"), None, None), None, Effort.QUICK), verdict)


@pytest.mark.parametrize(
    ("target", "is_cut"),
    [
        ("cuhybrid_eig_real", False),
        ("hiphybrid_geqp3", False),
        ("cudnn_rnn_bwd_ffi_v2", False),
        ("cusolver_potrf_ffi", False),
        ("xla_ffi_python_gpu_callback", True),
        ("custom_kernel", True),
    ],
)
def test_only_calls_that_need_the_users_process_are_cut(store, target, is_cut):
    text = f"""func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
        %y = stablehlo.custom_call @{target}(%x) : (tensor<4xf32>) -> tensor<4xf32>
        return %y : tensor<4xf32> }}"""
    assert bool(cut_callbacks(parse(load_module(text), store))[1]) == is_cut


def test_the_upstream_commands_have_the_flags_and_a_device_that_the_tools_know():
    setup = Setup("gpu", xla_flags="--xla_a=1", compiler_options={"xla_b": False, "exec_time_optimization_effort": 1})
    commands = upstream.commands(setup)
    assert all(each.startswith("XLA_FLAGS='--xla_a=1 --xla_b=false' ") for each in commands)
    assert any("run_hlo_module --platform=CUDA --reference_platform=Interpreter" in each for each in commands)
    assert "--device_type=host" in upstream.commands(Setup())[0]
    assert not upstream.commands(replace(setup, backend="tpu"))


def test_duplicates_are_sought_in_jax_too():
    links = draft.search_links(Bundle(DATA / "format-1" / "bundle").report())
    assert [link.split("/")[3:5] for link in links] == [["openxla", "xla"], ["jax-ml", "jax"]]


def test_windows_gets_one_sentence(monkeypatch):
    monkeypatch.setattr("xlamin.system.sys", type(sys)("sys"))
    xlamin.system.sys.platform = "win32"
    result = CliRunner().invoke(main, ["check", "script.py"])
    assert result.exit_code == 1 and result.stderr.count("\n") == 1 and "WSL" in result.stderr
    with pytest.raises(xlamin.XlaminError, match="WSL"):
        xlamin.reduce  # noqa: B018
