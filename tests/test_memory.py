"""The memory symptom, which is read from the compiler."""

import jax.numpy as jnp
import numpy as np
import pytest
from support import program_of

from xlamin import limits
from xlamin.baselines import Option
from xlamin.measure.budget import Budget
from xlamin.measure.lab import Lab
from xlamin.program.comparison import Setup
from xlamin.symptoms import Memory
from xlamin.symptoms.examination import Examination
from xlamin.symptoms.memory import Footprints
from xlamin.symptoms.verdict import Holds, Rejected

ROWS = np.linspace(0, 1, 3000, dtype=np.float32)
PAIRS_BYTES = 4 * ROWS.size**2


@pytest.fixture(scope="module")
def lab(store):
    with Lab(Setup(), store, Budget(3600)) as lab:
        yield lab


def examined(lab, function, *args):
    examination = Examination(lab, program_of(lab.store, function, *args))
    examination.run_suspect()
    return examination


def pair_sums(x, y):
    pairs = jnp.sin(x[:, None] * y)
    return pairs.sum(axis=0), pairs.max(axis=1)


def test_the_largest_buffer_is_named_with_its_line_and_a_program_that_would_not_fit_is_never_run(lab, monkeypatch):
    lab.server()  # while it may still have its usual memory
    monkeypatch.setattr(limits, "CANDIDATE_MEMORY_SHARE", 1e-6)
    examination = examined(lab, pair_sums, ROWS, ROWS)
    largest = examination.buffers[0]
    assert (largest.bytes, largest.type) == (PAIRS_BYTES, "f32[3000,3000]")
    assert largest.sources[0].line == pair_sums.__code__.co_firstlineno + 1
    assert not examination.fits and not examination.run_seconds and not examination.failure


def test_a_stored_product_that_is_only_summed_is_a_fault(lab):
    examination = examined(lab, lambda x, y: jnp.sin(x[:, None] * y).sum(axis=0), ROWS, ROWS)
    if examination.footprint.scratch < PAIRS_BYTES:
        pytest.skip("this jax does not store the product")
    (sighting,) = Memory().look(examination)
    assert sighting.seen.slow > PAIRS_BYTES and sighting.seen.ratio > 2 and sighting.seen.is_compared
    assert not isinstance(sighting.baseline, Option) or len(sighting.baseline.argument.split()) <= 2


def test_a_buffer_that_every_way_needs_is_no_fault(lab):
    examination = examined(lab, lambda x, y: jnp.linalg.matrix_power(x[:2100, None] * y[:2100], 2)[0, :2], ROWS, ROWS)
    assert examination.buffers[0].bytes == 4 * 2100**2 and not list(Memory().look(examination))


@pytest.mark.parametrize(
    ("slow", "fast", "verdict"), [(60e6, 3e6, Holds), (20e6, 1e6, Rejected), (600e6, 100e6, Rejected)]
)
def test_a_program_too_large_for_any_machine_may_shrink_to_megabytes_at_much_the_same_ratio(slow, fast, verdict):
    criterion = Memory().keeping(Footprints(((500e9, 20e9),)))
    assert isinstance(criterion.judge(Footprints(((slow, fast),)), None), verdict)
