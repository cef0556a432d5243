"""The explorer's decisions."""

from collections import Counter

import jax
import numpy as np
from support import program_of

from xlamin.baselines.base import Baseline
from xlamin.baselines.op_by_op import OpByOp
from xlamin.baselines.option import Option
from xlamin.explore.evidence import Result
from xlamin.explore.explorer import Explorer
from xlamin.program.comparison import Comparison
from xlamin.program.prune import prune
from xlamin.search.check import Marks, SameFaultCheck
from xlamin.search.passes.base import Context
from xlamin.search.passes.control_flow import fewer_loop_values
from xlamin.symptoms.compile import Compile
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap


def simulate(monkeypatch, samples_of):
    """Returns a count of how often each baseline is measured."""
    measured = Counter()

    def simulated(explorer, baseline):
        measured[baseline] += 1
        return Result(baseline.choice, Gap(tuple(map(tuple, samples_of(baseline)))))

    monkeypatch.setattr(Explorer, "_build", lambda *_: None)
    monkeypatch.setattr(Explorer, "_measured", simulated)
    return measured


def test_the_fewest_options_that_suffice_are_found_without_trying_a_set_twice(bench, monkeypatch):
    parts = [Option(f"xla_{name}=false") for name in "abcdefgh"]
    measured = simulate(monkeypatch, lambda option: [(1, 0.1 if {parts[1], parts[6]} <= {*option.parts} else 1)])
    found = Explorer(bench, Run(), None, Gap(((1, 0),))).fewest(parts, lambda result: result.left < 0.5)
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
    check, context = SameFaultCheck(bench, Run(), Baseline(), Marks(), bench.lift), Context(None)
    without_the_counter, *_ = (move() for move in fewer_loop_values(prune(program), context))
    assert check.admits(program) and not check.admits(without_the_counter)
