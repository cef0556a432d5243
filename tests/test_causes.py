"""A gap with two causes, and what the summary and the draft may claim of a repro."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support import DATA, program_of

from xlamin.errors import XlaminError
from xlamin.explore import page_faults
from xlamin.explore.fault import Fault, Part
from xlamin.measure import heap
from xlamin.measure.marks import Mark
from xlamin.pipeline import reduce
from xlamin.program.comparison import Setup
from xlamin.report import opening, summary, words
from xlamin.report.bundle import Bundle
from xlamin.report.record import SameFault
from xlamin.symptoms.verdict import Gap

BUNDLE = DATA / "format-2" / "bundle"
REPORT = replace(Bundle(BUNDLE).confirmed_report(), keeps_hottest_op=False, culprits=None)
NO_FUSION, COSINE = "option:xla_disable_hlo_passes=fusion", Mark("recomputed", "cosine", 48)


def gap_with(bench, monkeypatch, share):
    """Returns a fault of 100 ms against 10, of which page faults are this share."""
    program = program_of(bench.store, lambda x: jnp.sin(x) + 1, np.ones(4, np.float32))
    seen = Gap(((0.1, 0.01),) * 3, page_faults=(1e6, 0))
    monkeypatch.setattr(page_faults, "_warm", lambda *_: Gap(((0.1 - 0.09 * share, 0.01),) * 3))
    monkeypatch.setattr(page_faults, "_share", lambda *_: share)
    monkeypatch.setattr(heap, "shortfall", lambda *_: 1)
    return Fault("run", "eager", "f", Setup(), 2, program, program, seen, seen)


@pytest.mark.parametrize(
    ("share", "expected"),
    [
        (0.05, [(False, None)]),
        (0.3, [(False, 0.7), (True, 0.3)]),
        (0.8, [(True, 0.8), (False, 0.2)]),
        (0.99, [(True, None)]),
    ],
)
def test_the_largest_cause_comes_first_and_only_page_faults_are_judged_on_a_plain_heap(
    bench, monkeypatch, share, expected
):
    causes = page_faults.causes(bench, gap_with(bench, monkeypatch, share))
    assert [(each.setup.has_used_heap, each.part and each.part.share) for each in causes] == expected
    assert all(each.needs_warm_heap != each.setup.has_used_heap for each in causes)


def test_the_lesser_cause_can_be_asked_for_if_there_is_one(bench, monkeypatch):
    assert reduce._cause_of(bench, gap_with(bench, monkeypatch, 0.3), "page-faults").setup.has_used_heap
    with pytest.raises(XlaminError, match="does not divide"):
        reduce._cause_of(bench, gap_with(bench, monkeypatch, 0.05), "page-faults")


def test_the_summary_and_the_draft_say_which_part_the_repro_shows():
    report = replace(REPORT, part=Part("warm-heap", "the warm loss", 0.7, "page-faults", "page faults"))
    extent = "The script shows 70% of the original's gap: the warm loss. The rest is page faults."
    assert opening.facts(report, has_data=False)["Extent"] == extent
    assert f"  {extent}" in summary.of_bundle(report, BUNDLE)


@pytest.mark.parametrize(
    ("cure", "changes", "is_shown"),
    [
        (NO_FUSION, {}, False),
        (NO_FUSION, {"keeps_hottest_op": True}, True),
        ("barrier", {}, True),
        (None, {"keeps_hottest_op": True}, False),
        (None, {"mark": COSINE}, True),
    ],
)
def test_turning_off_fusion_alone_does_not_show_the_same_fault(cure, changes, is_shown):
    report = replace(REPORT, same_fault=cure and SameFault(cure, 0.9, 0.9), **changes)
    assert words.same_fault(report).startswith("Shown" if is_shown else "Not shown")
    assert report.is_the_originals_fault == is_shown


def test_the_culprit_never_contradicts_a_baseline_that_is_an_option():
    report = replace(REPORT, baseline=NO_FUSION, culprits=[])
    said = " ".join([*summary.of_bundle(report, BUNDLE), *opening.facts(report, has_data=False).values()])
    assert "No pass or option" not in said and "differ only by --xla_disable_hlo_passes=fusion" in said


@given(
    st.sampled_from(["eager", "barrier", "constants", "respelled:in-pieces", f"{NO_FUSION} xla_cpu_use_xnnpack=false"]),
    st.sampled_from([COSINE, Mark("in_loop", "dynamic-update-slice"), None]),
    st.lists(
        st.sampled_from(["shift_right_logical", "dynamic_update_slice", "select_and_scatter"]), min_size=1, max_size=3
    ),
    st.sampled_from(["", "0.12.1"]),
)
def test_a_title_fits_and_names_the_op_at_fault(baseline, mark, kinds, first_bad):
    report = replace(REPORT, baseline=baseline, mark=mark, kinds=kinds, setup=Setup(first_bad=first_bad))
    title = words.title(report)
    assert len(title) <= 100 and (mark.opcode if mark else kinds[0]) in title and "x slower" in title
    assert first_bad or mark != COSINE or "cosine recomputed 48 times" in title
