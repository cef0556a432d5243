"""The explorer's decisions, replayed from measurements of real runs that benchmarks/record.py made."""

import json
from collections import Counter

import jax
import numpy as np
import pytest
from support import DATA, SCRIPTS, program_of

from xlamin import policy
from xlamin.baselines import Baseline, OpByOp, Option
from xlamin.capture.recording import CaptureFolder
from xlamin.capture.run import capture
from xlamin.capture.target import Target
from xlamin.explore.evidence import Result
from xlamin.explore.explorer import Explorer
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.measure.first_run import FirstRun
from xlamin.measure.profile import Kernel
from xlamin.measure.work import Peak
from xlamin.program.comparison import Comparison
from xlamin.program.graph import CONTROL_FLOW, walk
from xlamin.program.prune import prune
from xlamin.search.check import Marks, SameFaultCheck
from xlamin.search.marks import find_marks
from xlamin.search.passes.base import Context
from xlamin.search.passes.control_flow import fewer_loop_values
from xlamin.symptoms import Compile, Run
from xlamin.symptoms.verdict import Gap
from xlamin.triage import costs
from xlamin.triage.examination import Examination

RECORDED = json.loads((DATA / "measurements.json").read_text())
RECORDED_RELEASE = pytest.mark.skipif(not jax.__version__.startswith("0.12"), reason="it lowers to other ops here")


def replay(monkeypatch, samples_of):
    """Returns a count of how often each baseline is measured."""
    measured = Counter()

    def from_record(explorer, baseline):
        measured[baseline] += 1
        return Result(baseline.choice, Gap(tuple(map(tuple, samples_of(baseline)))))

    monkeypatch.setattr(Explorer, "_build", lambda *_: None)
    monkeypatch.setattr(Explorer, "_measured", from_record)
    return measured


@pytest.mark.parametrize(
    ("case", "winner", "line"),
    [
        ("conv_in_loop", "op-by-op", 31),
        pytest.param("image_augment", "barrier", 29, marks=RECORDED_RELEASE),
        ("replay_buffer", "barrier", 26),
    ],
)
def test_triage_finds_the_fault_in_few_trials_and_the_cure_measures_nothing_again(
    monkeypatch, tmp_path, case, winner, line
):
    recorded, folder = RECORDED[case], CaptureFolder(tmp_path)
    (function,) = capture(Target("script", str(SCRIPTS / f"{case}.py")), folder, "cpu", 20, 300).functions
    variant = function.variants[0]
    program = folder.program(variant)
    ops = list(walk(program.ops, CONTROL_FLOW))

    def ids(names):
        return tuple(op.id for name in names for op in ops if f"{op.kind} {op.source}" == name)

    def samples_of(baseline):
        return recorded["samples"].get(" ".join([baseline.spec, *baseline.places(program)]), [(1, 1)] * 5)

    measured = replay(monkeypatch, samples_of)
    kernels = [Kernel(each["name"], 0.0, each["share"], ids(each["ops"]), (), "") for each in recorded["kernels"]]
    with Bench(variant.setup, folder.store, Budget(600)) as bench:
        bench.peak = Peak(1e11, 4e10)
        run = FirstRun(seconds=recorded["seconds"], kernels=kernels)
        *_, finding = costs.look(Examination(bench, program, None, function, variant, run=run), Run())
        assert (finding.baseline.name, finding.source.line) == (winner, line)
        assert finding.ratio > policy.CLEAR_RATIO and len(measured) <= 6
        find_marks(bench, finding.fault, finding.fault.explorer(bench))
    assert set(measured.values()) == {1}


def test_the_fewest_options_that_suffice_are_found_without_trying_a_set_twice(monkeypatch):
    parts = [Option(f"xla_{name}=false") for name in "abcdefgh"]
    measured = replay(monkeypatch, lambda option: [(1, 0.1 if {parts[1], parts[6]} <= {*option.parts} else 1)])
    found = Explorer(None, Run(), None, Gap(((1, 0),))).fewest(parts, lambda result: result.left < 0.5)
    assert found.baseline.parts == [parts[1], parts[6]] and set(measured.values()) == {1}


def test_an_option_that_the_worker_has_compiled_before_is_compiled_again_for_its_compile_time(bench):
    repro = bench.lift(Comparison(program_of(bench.store, lambda x: jax.numpy.sin(x) * 2, np.ones(5, "f4")), "none"))
    option = Option("xla_disable_hlo_passes=fusion")
    with bench.trial(repro) as trial:
        option.add_to(trial, "other")
        trial.first_call("other")
    assert (
        Explorer(bench, Compile(), repro, Gap(((1.0, 0.0),))).result(option).seen.fast > 0
    )  # a cached one counts as 0


def test_a_form_that_python_drives_is_stopped_once_it_has_lost(bench):
    program = program_of(
        bench.store, lambda n: jax.lax.while_loop(lambda k: k < n, lambda k: k + 2, 0), np.int32(10**8)
    )
    with bench.trial(bench.lift(OpByOp().apply(program))) as trial:
        assert trial.build(["fast"], longest_call=0.2) == trial.build(["fast"]) == ["fast"]


def test_the_search_tries_no_loop_whose_counter_an_edit_has_held_still(bench):
    function = lambda x: jax.lax.while_loop(lambda c: c[0] < 1, lambda c: (c[0] + 3, c[1] * x), (0, x))[1]  # noqa: E731
    program = program_of(bench.store, function, np.ones(3, "f4"))
    check, context = SameFaultCheck(bench, Run(), Baseline(), Marks(), bench.lift), Context(None, [])
    without_the_counter, *_ = (move() for move in fewer_loop_values(prune(program), context))
    assert check.admits(program) and not check.admits(without_the_counter)
