"""The driver's decisions on real programs, with a simulated clock on which a convolution in a loop is slow."""

from collections import Counter

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import program_of

from xlamin.explore import cuts, driver
from xlamin.explore.cures import Cures
from xlamin.explore.evidence import Result
from xlamin.explore.examination import Examination
from xlamin.explore.explorer import Explorer
from xlamin.explore.record import Record
from xlamin.measure.buffers import Footprint
from xlamin.measure.first_run import Compilation, FirstRun
from xlamin.measure.marks import Mark
from xlamin.measure.profile import Kernel
from xlamin.measure.work import Peak
from xlamin.program.graph import SCAN, walk
from xlamin.program.size import op_count
from xlamin.search.check import SameFaultCheck
from xlamin.search.marks import find_marks
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap

SECRET = 0.8137246
MARKS = Mark("in_loop", "convolution"), Mark("itself", "convolution")


def host(layers):
    def step(x, kernel):
        for layer in range(layers):
            x = jnp.tanh(x) + jnp.roll(x, layer + 1, -1) * SECRET
        return lax.conv(x, kernel, (1,), "SAME")

    return lambda x, kernel: lax.fori_loop(0, 10, lambda _, x: step(x, kernel), x)


def seconds_of(ops, trips=1, in_loop=False):
    """Yields each op with its simulated time in a call."""
    for op in ops:
        if op.name == SCAN:
            yield from seconds_of(op.regions[0].ops, trips * op.integer("length"), not op.attr("unroll"))
        else:
            yield op, trips, trips * (1e-1 if op.kind == "convolution" and in_loop else 1e-6)


def first_run(_, program, **__):
    times = list(seconds_of(program.ops))
    total = sum(seconds for *_, seconds in times)
    kernels = [
        Kernel(f"k{op.id}", seconds, seconds / total, (op.id,), (), "", runs=trips, marks=MARKS * (seconds > 0.01))
        for op, trips, seconds in sorted(times, key=lambda each: -each[2])
    ]
    return FirstRun(op_count(program), None, Compilation(2.0), Footprint(), seconds=total, kernels=kernels)


@pytest.fixture
def measured(bench, monkeypatch):
    """Counts the trials by the ops of the program."""
    counts = Counter()

    def simulated(explorer, baseline):
        comparison = baseline.apply(explorer.program)
        counts[op_count(explorer.program)] += 1
        slow, fast = (first_run(None, each or comparison.program).seconds for each in (None, comparison.other))
        return Result(baseline.choice, Gap(((slow, slow / 8 if comparison.way == "host" else fast),) * 3))

    monkeypatch.setattr(Explorer, "_build", lambda *_: None)
    monkeypatch.setattr(Explorer, "_measured", simulated)
    monkeypatch.setattr(cuts, "first_run", first_run)
    monkeypatch.setattr(bench, "peak", Peak(1e11, 4e10), raising=False)
    return counts


def faults_of(bench, layers, record=None):
    program = program_of(bench.store, host(layers), np.full((1, 4, 32), SECRET, "f4"), np.ones((4, 4, 3), "f4"))
    return list(driver.faults(Examination(bench, program, record=record, run=first_run(bench, program)), Run()))


@pytest.mark.parametrize("layers", [10, 100])
def test_the_fault_is_judged_on_a_cut_and_the_whole_function_is_tried_once(bench, measured, layers):
    (fault,) = faults_of(bench, layers)
    assert [op.kind for op in walk(fault.start.ops)] == ["convolution", "scan"]
    assert (fault.baseline, fault.mark, fault.source.text) == (
        "op-by-op",
        MARKS[0],
        'return lax.conv(x, kernel, (1,), "SAME")',
    )
    assert fault.best_way.is_narrow and fault.in_original.ratio > 50  # the best is reported, and the plainest is shown
    marks = find_marks(Cures(bench, fault))
    assert (marks.cure, marks.mark) == (fault.best.choice, MARKS[0])
    assert measured[op_count(fault.original)] == 1


def test_a_candidate_without_the_mark_is_rejected_with_no_clock(bench, measured, monkeypatch):
    (fault,) = faults_of(bench, 10)
    check = SameFaultCheck(bench, fault.criterion, fault.other_way, find_marks(Cures(bench, fault)), None)
    monkeypatch.setattr(Run, "check", lambda *_: pytest.fail("it was timed"))
    no_loop = program_of(bench.store, lambda x, k: lax.conv(x, k, (1,), "SAME") + 1, *(np.ones((4, 4, 3), "f4"),) * 2)
    assert check(no_loop, Effort.QUICK).why == "it has lost the original's convolution in a loop body"
    assert check.mark_of(fault.other_way.apply(fault.start)) == MARKS[0]


def test_the_next_command_measures_nothing_again_and_the_record_holds_no_value(bench, measured):
    written, read = Record(is_written=True), Record(is_written=False)
    (first,) = faults_of(bench, 10, written)
    written.save()
    trials = measured.total()
    (second,) = faults_of(bench, 10, read)
    assert (measured.total(), read.reused, second.best) == (trials, trials, first.best)
    assert str(trials) in read.words[0] and not any("8137" in path.read_text() for path in read.folder.iterdir())
    faults_of(bench, 11, read)
    assert measured[op_count(first.original)] == 1 and measured.total() > trials  # an edited function is measured


def test_a_record_is_not_used_once_the_cost_has_changed(bench, measured):
    written, read = Record(is_written=True), Record(is_written=False)
    (fault,) = faults_of(bench, 10, written)
    written.save()
    cost = fault.in_original.slow
    assert list(read.evidence(fault.original, bench.setup, "run", cost))
    assert not list(read.evidence(fault.original, bench.setup, "run", 3 * cost))
