"""Which edits are worth verifying, with simulated measurements."""

import math

import pytest
from test_fix_edits import MODEL, saved, traced

from xlamin.baselines.barrier import Barrier
from xlamin.explore.cures import Cures
from xlamin.explore.evidence import Result
from xlamin.explore.explorer import Explorer
from xlamin.explore.fault import Fault
from xlamin.fix.choose import Chooser
from xlamin.lift.script import Repro
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.program.comparison import Comparison, Setup
from xlamin.symptoms.compile import Compile
from xlamin.symptoms.verdict import Gap


@pytest.mark.parametrize(
    ("left", "expected"),
    [
        ({6: 0.1, 13: 0.95}, "model.py:6"),
        ({6: 0.7, 12: 0.7, 13: 0.99}, "model.py:12, model.py:6"),  # neither is enough alone
        ({6: 0.6, 12: 0.85}, "model.py:6"),  # the second is not worth its line
        ({6: 0.9, 12: 1.5}, None),
    ],
)
def test_the_smallest_edit_with_most_of_the_gain_comes_first(store, tmp_path, left, expected):
    suspect = traced(store, saved(tmp_path, MODEL))

    class Simulated(Explorer):
        def _build(self, batch):
            pass

        def _measured(self, baseline):
            frames = baseline.expressions(suspect.program) if isinstance(baseline, Barrier) else []
            cost = math.prod(left.get(line, 1) for line in {frame.line for frame in frames})
            return Result(baseline.choice, Gap(((1.0, cost),)))

    program, seen = suspect.program, Gap(((1.0, 0.0),))
    cures = Cures(None, Fault("compile", "stages", "f", Setup(), 0, program, program, seen, seen))
    cures.original = Simulated(
        Bench(Setup(), store, Budget(60)), Compile(), Repro("", comparison=Comparison(program, "none")), seen
    )
    chooser = Chooser(suspect, cures)
    chooser.search()
    places_of = [sorted(offer.how.partition(" at ")[2].split(", ")) for _, offer in chooser.best_first(1 / 1.3)]
    assert places_of[:1] == ([expected.split(", ")] if expected else [])
