"""The memory symptom, which is read from the compiler."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from msgspec.structs import replace
from support import assert_same, load, program_of

from xlamin import limits
from xlamin.baselines.base import Clues
from xlamin.baselines.option import Option
from xlamin.baselines.respelled import Respelled
from xlamin.explore.examination import Examination
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.measure.first_run import first_run
from xlamin.program.comparison import Setup
from xlamin.symptoms.memory import Footprints, Memory
from xlamin.symptoms.verdict import Holds, Rejected
from xlamin.triage import costs

ROWS = np.linspace(0, 1, 3000, dtype=np.float32)
PAIRS_BYTES = 4 * ROWS.size**2


@pytest.fixture(scope="module")
def bench(store):
    with Bench(Setup(), store, Budget(3600)) as bench:
        yield bench


def examined(bench, function, *args):
    program = program_of(bench.store, function, *args)
    return Examination(bench, program, run=first_run(bench, program))


def pair_sums(x, y):
    pairs = jnp.sin(x[:, None] * y)
    return pairs.sum(axis=0), pairs.max(axis=1)


def test_the_largest_buffer_is_named_with_its_line_and_a_program_that_would_not_fit_is_never_run(bench, monkeypatch):
    bench.server()  # while it may still have its usual memory
    monkeypatch.setattr(limits, "CANDIDATE_MEMORY_SHARE", 1e-6)
    examination = examined(bench, pair_sums, ROWS, ROWS)
    largest = examination.run.buffers[0]
    assert (largest.bytes, largest.type) == (PAIRS_BYTES, "f32[3000,3000]")
    assert largest.sources[0].line == pair_sums.__code__.co_firstlineno + 1
    assert not examination.run.fits and not examination.run.seconds and not examination.run.failure


def test_a_stored_product_that_is_only_summed_is_a_fault(bench):
    def sums(x, y):
        return jnp.sin(x[:, None] * y).sum(axis=0)

    if jax.jit(sums).lower(ROWS, ROWS).compile().memory_analysis().temp_size_in_bytes < PAIRS_BYTES:
        pytest.skip("this jax does not store the product")
    (finding,) = costs.look(examined(bench, sums, ROWS, ROWS), Memory())
    assert finding.fault.seen.slow > PAIRS_BYTES and finding.fault.seen.ratio > 2 and finding.fault.seen.is_compared
    assert not isinstance(finding.baseline, Option) or len(finding.baseline.argument.split()) <= 2


def test_a_buffer_that_every_way_needs_is_no_fault(bench):
    examination = examined(bench, lambda x, y: jnp.linalg.matrix_power(x[:2100, None] * y[:2100], 2)[0, :2], ROWS, ROWS)
    assert examination.run.buffers[0].bytes == 4 * 2100**2 and not list(costs.look(examination, Memory()))


@pytest.mark.parametrize(
    ("slow", "fast", "verdict"), [(60e6, 3e6, Holds), (20e6, 1e6, Rejected), (600e6, 100e6, Rejected)]
)
def test_a_program_too_large_for_any_machine_may_shrink_to_megabytes_at_much_the_same_ratio(slow, fast, verdict):
    criterion = Memory().keeping(Footprints(((500e9, 20e9),)))
    assert isinstance(criterion.judge(Footprints(((slow, fast),)), None), verdict)


def test_a_donated_buffer_counts_once(bench):
    program = program_of(bench.store, lambda x: x + 1, ROWS)
    donating = replace(program, inputs=tuple(replace(each, donated=True) for each in program.inputs))
    assert [first_run(bench, each).footprint.given for each in (program, donating)] == [2 * ROWS.nbytes, ROWS.nbytes]


def test_a_slice_of_an_elementwise_result_is_computed_again_from_slices(store):
    def probed(x, at):
        grown = jnp.tanh(x * x.max() + x)
        return lax.dynamic_slice(grown, (at,), (2,)), grown[at + jnp.arange(3)]

    program = program_of(store, probed, ROWS, np.int32(5))
    (baseline,) = Respelled("slice-first").candidates(program, Clues(buffers=[op.id for op in program.ops]))
    comparison = baseline.apply(program)
    assert [op.type.shape for op in comparison.other.ops if op.kind == "tanh"] == [(2,), (3,)]
    script = load(store, comparison)
    assert_same(script["fast"](*script["make_inputs"]()), probed(ROWS, 5))
