"""What xlamin assumes of JAX, XLA and the machine, held against what they do."""

import os
import re

import jax.numpy as jnp
import numpy as np
import pytest
from support import program_of, write_script

from xlamin.baselines.option import Option
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.run import capture
from xlamin.capture.target import Target
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.measure.cores import usable_cores
from xlamin.program.comparison import DISABLE, Setup
from xlamin.report.upstream import Commands, uses_shardy

FLAGS = f"--{DISABLE}=algsimp --xla_cpu_use_onednn=false --{DISABLE}=dce,cse"


@pytest.mark.parametrize(
    ("setup", "disabled"),
    [
        (Setup(), {"fusion"}),
        (Setup(xla_flags=FLAGS), {"algsimp", "dce", "cse", "fusion"}),
        (Setup(xla_flags=FLAGS, compiler_options={DISABLE: "dce"}), {"dce", "fusion"}),
        (Setup(config={"jax_compiler_enable_remat_pass": False}), {"rematerialization", "fusion"}),
    ],
)
def test_a_disabled_pass_is_all_that_xla_sees_of_a_difference(store, tmp_path, setup, disabled):
    option = Option(f"{DISABLE}=fusion")
    comparison = option.apply(program_of(store, lambda x: jnp.sin(x) * 2, np.ones(3, "f4")))
    seen = {}
    with (
        Bench(setup, store, Budget(600)) as bench,
        bench.trial(bench.lift(comparison), fresh=True, reuse=False, dump_to=str(tmp_path)) as trial,
    ):
        option.add_to(trial, "added")
        for side in ("slow", "fast", "added"):
            trial.first_call(side)
            if not (dumps := sorted(tmp_path.glob("*.debug_options"))):
                pytest.skip("this jaxlib does not dump its options")
            seen[side] = set(re.findall(rf'{DISABLE}: "(.*)"', dumps[-1].read_text()))
    assert seen == {"slow": disabled - {"fusion"}, "fast": disabled, "added": disabled}
    assert all(name in option.advice_under(setup) for name in disabled)
    commands = Commands(setup).listing()
    assert set(",".join(re.findall(rf"{DISABLE}=([\w,]+)", commands)).split(",")) - {""} == seen["slow"]


def test_the_partitioner_is_the_one_that_ran(tmp_path):
    body = f"""
        jax.config.update("jax_use_shardy_partitioner", False)
        jax.config.update("jax_num_cpu_devices", 2)
        split = jax.NamedSharding(jax.sharding.Mesh(np.array(jax.devices()), ("x",)), jax.P("x"))
        f, x = jax.jit(lambda x: jnp.sin(x) * 2), jax.device_put(np.ones(4, "f4"), split)
        f(x)
        open({str(tmp_path / "lowered")!r}, "w").write(f.lower(x).as_text())
    """
    target = Target("script", str(write_script(tmp_path / "script.py", body)))
    (function,) = capture(target, CaptureFolder(tmp_path / "capture"), "cpu", 20, 300).functions
    assert uses_shardy(function.variants[0].setup) == ("sdy." in (tmp_path / "lowered").read_text())


def test_only_a_gpus_runner_is_asked_for_times():
    assert ["--profile_execution" in Commands(Setup(each)).listing() for each in ("cpu", "gpu")] == [False, True]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="this system has no affinity")
def test_the_cores_are_those_that_the_scheduler_gives(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3})
    assert usable_cores() == 1
