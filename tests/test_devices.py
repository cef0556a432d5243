"""What a real accelerator needs of xlamin, as far as that can be seen without one."""

import mmap
import re
from pathlib import Path
from types import ModuleType

import jax
import jaxlib
import pytest
from click.testing import CliRunner
from planted import Tampering, repro_of
from support import DATA, is_running

import xlamin
from xlamin.baselines.option import accepted, backend_options, memory_options
from xlamin.cli import main
from xlamin.measure.bench import Bench, Trial
from xlamin.measure.budget import Budget
from xlamin.program.callbacks import cut_callbacks
from xlamin.program.comparison import Setup
from xlamin.program.parse import load_module, parse
from xlamin.report import draft
from xlamin.report.bundle import Bundle
from xlamin.symptoms.compile import Compile
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap, Holds, Rejected
from xlamin.worker.client import WorkerFailure
from xlamin.worker.runner import device


@pytest.fixture
def as_accelerator(bench, monkeypatch):
    """The workers still run on the CPU."""
    monkeypatch.setattr(Setup, "uses_accelerator", True)
    return bench


def test_a_worker_that_failed_on_an_accelerator_is_not_used_again(as_accelerator):
    bench = as_accelerator
    before = bench.worker().pid
    with pytest.raises(WorkerFailure), bench.trial(repro_of(bench, "raise RuntimeError('CUDA_ERROR_ILLEGAL_ADDRESS')")):
        pass
    assert bench.worker().pid != before and not is_running(before)


def test_on_an_accelerator_no_timed_compilation_follows_another_in_its_process(as_accelerator, monkeypatch):
    bench, processes = as_accelerator, []
    monkeypatch.setattr(Trial, "warm_compiler", lambda _: None)
    monkeypatch.setattr(Trial, "first_call", lambda trial, side: processes.append(trial.own.pid) or 1.0)
    Compile().observe(bench, repro_of(bench, ""), Effort.QUICK)
    assert len(set(processes)) == len(processes) >= 2


@pytest.mark.parametrize(("launch", "verdict"), [(2e-5, Holds), (2e-4, Rejected)])
def test_the_least_gap_on_an_accelerator_follows_its_launches(as_accelerator, monkeypatch, launch, verdict):
    assert as_accelerator.ask(device.empty_call_seconds) > 0
    monkeypatch.setattr(Bench, "call", lambda *_: launch)
    monkeypatch.setattr(Bench, "worker", lambda _: None)
    monkeypatch.setattr(Run, "observe", lambda *_: Gap(((2.5e-4, 5e-5),) * 20))
    assert isinstance(Run().check(Bench(Setup("gpu"), None, None), None, Effort.QUICK), verdict)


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


def test_a_request_that_loads_no_script_starts_the_backend_under_the_users_flags(store, tmp_path):
    with Bench(Setup(xla_flags=f"--xla_dump_to={tmp_path}"), store, Budget(600)) as bench:
        bench.ask(device.empty_call_seconds)
    assert list(tmp_path.glob("*before_optimizations.txt"))


def test_dumping_keeps_the_flags_that_hold_only_for_this_machine(store, tmp_path):
    setup = Setup(local={"XLA_FLAGS": "--xla_dump_hlo_as_proto"})
    with Tampering(setup, store, Budget(600)) as bench:
        with bench.trial(repro_of(bench, ""), fresh=True, dump_to=str(tmp_path / "my dumps")) as trial:
            trial.first_call("slow")
        assert {".pb", ".txt"} <= {each.suffix for each in (tmp_path / "my dumps").iterdir()}


def deprecated_options():
    """Returns the options that jaxlib's own copy of XLA's DebugOptions message marks as deprecated.

    `XLA_FLAGS=--help` marks them too, but is cut off before it reaches most of the GPU's.
    """
    (library,) = Path(jaxlib.__file__).parent.glob("libjax_common.*")
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as code:
        start = code.find(b"\n\x0cDebugOptions\x12")
        message = code[start : start + 200_000]
    # A serialised field has its name, number, label and type, and then its own options: B, a length, deprecated=true.
    field = rb"\n.(xla_\w+)\x18[\x80-\xff]?. .\(.(?:2.[\w.]+)?B.\x18\x01"
    return {name.decode() for name in re.findall(field, message, re.DOTALL)}


@pytest.mark.skipif(jax.__version_info__ < (0, 10, 2), reason="an earlier jaxlib lacks some of the options")
def test_no_option_is_offered_that_this_jaxlib_has_dropped_or_deprecated(bench):
    offered = [*backend_options("cpu"), *memory_options("cpu"), *backend_options("gpu"), *memory_options("gpu")]
    deprecated = deprecated_options()
    assert any(name.startswith("xla_gpu_") for name in deprecated)
    assert not {each.partition("=")[0] for each in offered} & deprecated
    with bench.trial(repro_of(bench, "")) as trial:
        assert [each.argument for each in accepted(trial, [*offered, "xla_no_such_option=1"])] == offered


def test_duplicates_are_sought_in_jax_too():
    links = draft.search_links(Bundle(DATA / "format-1" / "bundle").report())
    assert [link.split("/")[3:5] for link in links] == [["openxla", "xla"], ["jax-ml", "jax"]]


def test_windows_gets_one_sentence(monkeypatch):
    monkeypatch.setattr("xlamin.system.sys", ModuleType("sys"))
    xlamin.system.sys.platform = "win32"
    result = CliRunner().invoke(main, ["check", "script.py"])
    assert result.exit_code == 1 and result.stderr.count("\n") == 1 and "WSL" in result.stderr
    with pytest.raises(xlamin.XlaminError, match="WSL"):
        xlamin.reduce  # noqa: B018
