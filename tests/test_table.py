"""Every row of the table of baselines, on generated programs; and what happens when xlamin fails on one."""

from itertools import islice

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given, settings
from planted import examined
from programs import EVERYTHING, build, recipes

from xlamin import baselines
from xlamin.baselines.barrier import Barrier
from xlamin.baselines.base import Clues
from xlamin.lift.script import lift
from xlamin.measure.profile import Kernel
from xlamin.program.comparison import Setup
from xlamin.program.graph import CONTROL_FLOW, walk
from xlamin.program.text import is_valid
from xlamin.symptoms.run import Run

ROWS = [
    name for name in baselines.BASELINES if name not in ("version", "rewritten")
]  # which take a release or the tracer


def all_clues(program):
    """Yields clues that point at nothing, at each op as a hot kernel, and at each as a large buffer."""
    ids = [op.id for op in walk(program.ops, CONTROL_FLOW)]
    yield Clues(replaced=[each.var.id for each in program.inputs[:1]])
    yield Clues([Kernel(f"k{id}", 1.0, 0.3, (id,), (), "") for id in ids])
    yield Clues(buffers=ids)


@pytest.mark.parametrize("name", ROWS)
@settings(max_examples=8)
@example(EVERYTHING)
@given(recipes)
def test_each_candidate_of_each_row_gives_a_valid_program_and_a_script(store, name, recipe):
    program = build(store, recipe)
    for clues in all_clues(program):
        firsts = list(islice(baselines.find(name).candidates(program, clues), 4))
        deeper = [each for first in firsts for each in islice(first.deeper(program), 2)]
        joined = [both for first in firsts[1:] if (both := firsts[0].joined(first))]
        for baseline in (*firsts, *deeper, *joined):
            assert baselines.restore(baseline.choice) == baseline and baseline.phrase
            assert set(baseline.widened(program).at) >= set(baseline.at) or not baseline.apply(program)
            if comparison := baseline.apply(program):
                compile(lift(comparison, Setup(), store, None, in_place=True).source, "repro.py", "exec")
                assert baseline.is_local or name == "reordered" or is_valid(comparison.other or comparison.program)


@pytest.mark.parametrize("method", ["candidates", "apply", "add_to"])
def test_an_error_on_one_candidate_is_noted_and_the_others_are_tried(bench, monkeypatch, method):
    def fails(*_):
        raise IndexError("a private value")

    monkeypatch.setattr(Barrier, method, fails)
    monkeypatch.setattr(Run, "why_ordinary", lambda *_: None)
    monkeypatch.setattr(Run, "could_lose_to", lambda *_: True)
    monkeypatch.setattr(Run, "seconds_to_explore", lambda *_: 0)
    x, y = np.ones(64, np.float32), np.ones((8, 64), np.float32)
    _, examination = examined(bench, Run(), "", lambda x, y: (jnp.cos(x) * y).sum(0), x, y)
    missed = " ".join(examination.notes.all_missed)
    assert "barrier failed with an error in xlamin itself (IndexError)" in missed and "private" not in missed
    assert any(spec.startswith("option") for spec in examination.notes.ratios["run"])
