"""What check says of each function, and the command that it suggests."""

import shlex

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from msgspec.structs import replace
from support import program_of

from xlamin import baselines
from xlamin.baselines.barrier import Barrier
from xlamin.baselines.base import Clues
from xlamin.capture.recording import Replaced, Variant
from xlamin.capture.target import Target
from xlamin.explore.examination import Examination
from xlamin.measure.buffers import Footprint
from xlamin.measure.first_run import Compilation, FirstRun, first_run
from xlamin.measure.profile import Kernel
from xlamin.measure.work import Peak, Work, work_of
from xlamin.program.comparison import Setup
from xlamin.program.graph import Source
from xlamin.report import diagnosis
from xlamin.report.invocation import Invocation
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap
from xlamin.triage import costs
from xlamin.triage.findings import Row, Triage

SQUARE = np.ones((64, 64), np.float32)


@pytest.mark.parametrize(
    ("function", "work"),
    [
        (lambda x: x @ x, Work(2 * 64**3, 2 * SQUARE.nbytes)),
        (lambda x: lax.sin(lax.cos(x)), Work(2 * 64**2, 2 * SQUARE.nbytes)),
        (lambda x: lax.slice(x, (0, 0), (1, 64)), Work(0, 2 * 4 * 64)),
    ],
)
def test_work_counts_each_op_once_and_only_the_bytes_that_it_must_touch(store, function, work):
    assert work_of(program_of(store, function, SQUARE).ops) == pytest.approx(work)


def test_the_holes_of_a_dilated_input_are_no_work(store):
    def upsample(x, w):
        return lax.conv_general_dilated(x, w, (1,), [(2, 2)], lhs_dilation=(2,))

    program = program_of(store, upsample, np.ones((1, 1, 50), np.float32), np.ones((1, 1, 4), np.float32))
    assert work_of(program.ops).flops == 2 * 100 * 2


def test_a_real_profile_leads_to_the_line_of_a_sort_and_names_the_passes(bench):
    def ranks(x):
        shifted = x + 1
        return jnp.sort(shifted)

    keys = np.random.default_rng(0).random(200_000, np.float32)
    run = first_run(bench, program_of(bench.store, ranks, keys), with_passes=True)
    (sort,) = (kernel for kernel in run.kernels if kernel.name.startswith("sort"))
    assert sort.sources[0].line == ranks.__code__.co_firstlineno + 2 and sort.work.bytes == 2 * keys.nbytes
    assert len(run.compilation.passes) == 3


def row(name, seconds=0.01):
    source = Source("model.py", 18, name, "order = jnp.argsort(scores)")
    kernels = [
        Kernel(
            "sort.1",
            0.96 * seconds,
            0.96,
            (),
            (source,),
            "= s32[9] sort(%x)",
            Work(0, 384e3),
            "optax/_src/rank.py:7",
        ),
        Kernel("add", 0.04 * seconds, 0.04, (), (), ""),
    ]
    return Row(
        name, source, 10, 1, 0.5, 2.0, seconds, kernels=kernels, compilation=Compilation(2.0, 1.5, (("cse", 1.2),))
    )


def test_a_function_with_no_finding_gets_its_leads_and_a_next_command():
    invocation = Invocation(Target("script", "my model.py", ("--n", "3")), {"backend": None})
    tried = replace(row("rank"), ratios={"run": {"eager": 0.9, "option:a=1": 1.04, "option:b=1": 1.2}})
    *leads, _, command = diagnosis.lines(Triage([tried], peak=Peak(1e11, 1e10)), invocation)
    assert leads == [
        "Where a call of rank goes (10 ms):",
        "   96%  sort.1: 0.04 of 10 GB/s, 0.4% of peak",
        "        model.py:18 (in optax/_src/rank.py:7)  order = jnp.argsort(scores)",
        "Where a compilation of rank goes:",
        "  tracing 500 ms, XLA's passes 1.50 s, code generation and the rest 500 ms",
        "  The slowest passes: cse 1.20 s",
        "No fault was found.",
        "No faster form of rank is known:",
        "  Tried for the time of a call, each with its best gain: without jit 0.9x, compiler options 1.2x.",
        "  Its hottest line, with 96% of a call, is model.py:18  order = jnp.argsort(scores)",
        "  To judge an edit of your own against your last commit: xlamin compare 'my model.py' --since HEAD -- --n 3",
    ]
    assert shlex.split(command)[1:] == [
        "xlamin",
        "check",
        "my model.py",
        "--baseline",
        "version:previous",
        "--",
        "--n",
        "3",
    ]


def test_the_leads_of_many_healthy_functions_fit_a_screen():
    lines = list(diagnosis.lines(Triage([row(f"f{k}", k / 10) for k in range(1, 50)])))
    assert len(lines) < 24 and lines[0].startswith("Where a call of f49 ")


@pytest.mark.parametrize(("rows", "gain", "is_found"), [(2048, 50, True), (2048, 1.5, False), (8, 50, False)])
def test_a_missing_donation_needs_a_large_argument_and_a_measured_gain(bench, monkeypatch, rows, gain, is_found):
    def compare(self, trial, side, seen):
        return Gap(((0.001 * gain, 0.001),) * 3)

    monkeypatch.setattr(Run, "compare", compare)
    monkeypatch.setattr(baselines, "finding", lambda _: [baselines.find("donated")])
    program = program_of(bench.store, lambda store: store.at[0].set(1), np.zeros((rows, 1024), np.float32))
    variant = Variant("", Setup(), 0, replaced=[Replaced(program.inputs[0].var.id, 2, "store")])
    run = FirstRun(footprint=Footprint(), seconds=0.05)
    found = next(costs.look(Examination(bench, program, variant=variant, run=run), Run()), None)
    assert bool(found) == is_found
    assert not found or (found.ratio == pytest.approx(50) and "donate_argnums=(2,)" in found.fix)


def test_where_time_goes_on_a_copy_the_first_barrier_is_on_the_read_of_the_updated_array(store):
    def swap(ring, row, at):
        oldest = lax.dynamic_slice(ring, (at, 0), (1, 64))
        return lax.dynamic_update_slice(ring, jnp.sin(row), (at, 0)), oldest * 2

    program = program_of(store, swap, SQUARE, SQUARE[:1], 3)
    first = next(Barrier().candidates(program, Clues([Kernel("copy.1", 1.0, 0.9, (), (), "")])))
    assert [frame.line for frame in first.expressions(program)] == [swap.__code__.co_firstlineno + 1]


def test_a_convolution_that_xla_rebuilds_in_another_layout_keeps_its_line(bench):
    def misfit(x, w):
        blurred = jax.lax.conv(x, w, (1, 1), "SAME")
        return jnp.mean(blurred**2)

    program = program_of(bench.store, misfit, np.ones((1, 1, 100, 100), "f4"), np.ones((1, 1, 21, 21), "f4"))
    assert first_run(bench, program).kernels[0].sources[0].line == misfit.__code__.co_firstlineno + 1
