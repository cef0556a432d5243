"""Where a fault stops, and which known issue it looks like."""

import runpy
from dataclasses import dataclass

import jax.numpy as jnp
import msgspec
import numpy as np
from support import ROOT, program_of

from xlamin import archive
from xlamin.baselines.eager import Eager
from xlamin.explain.culprits import Culprit
from xlamin.explain.variants import Variants
from xlamin.program.values import seeded
from xlamin.report.known_issues import like
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap


@dataclass(frozen=True)
class SlowFrom13(Run):
    """In float32 only. Its gap is in proportion to the rows, and is too small to count below 100 of them."""

    def observe(self, bench, repro, effort):
        type = repro.comparison.program.inputs[0].var.type
        (rows, states), is_single = type.shape, type.dtype == "float32"
        return Gap(((rows * 1e-6 * (4 if states >= 13 and is_single else 1), rows * 1e-6),) * 3)


def test_the_edge_of_a_fault_is_found_and_a_gap_too_small_to_count_is_not_called_fine(bench):
    program = program_of(bench.store, lambda x: jnp.sin(x) * 2, np.ones((150, 16), np.float32))
    program = msgspec.structs.replace(program, inputs=tuple(map(seeded, program.inputs)))
    found = [(each.change, each.shows) for each in Variants(bench, SlowFrom13(), Eager(), program).measured()]
    assert found == [
        ("13 in place of the dimension 16", True),
        ("12 in place of the dimension 16", False),
        ("32 in place of the dimension 16", True),
        ("300 in place of the dimension 150", True),
        ("float64 in place of float32", False),
    ]
    assert not bench.setup.x64


def test_a_known_issue_needs_the_symptom_the_telling_ops_and_the_cure():
    sample = archive.samples(ROOT / "samples")["wrong_sum_of_dot"]
    (known,) = like(sample.report)
    assert known.link == sample.upstream
    assert known.status.startswith("closed as of jax 0.11.0; our repro of it is gone in jax")
    for change in ({"symptom": "crash"}, {"kinds": ["dot_general"]}, {"culprits": [Culprit("algsimp", None, 1, {})]}):
        assert not like(msgspec.structs.replace(sample.report, same_fault=None, **change))


def test_the_gallery_and_the_index_are_those_of_the_archive():
    files = runpy.run_path(ROOT / "samples" / "gallery.py")["files"]()
    assert {path: path.read_text(encoding="utf-8") for path in files} == files
