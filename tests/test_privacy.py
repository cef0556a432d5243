"""None of the user's values is in a script. test_cleaning.py has the routes by which they reach a Program."""

import math
import shutil
import zipfile

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support import DATA, assert_same, cleaned_program_of, load, posted_bytes, program_of

from xlamin.explore.fault import Fault
from xlamin.lift.script import Wording, lift
from xlamin.pipeline.reduction import Reduction
from xlamin.pipeline.request import Progress
from xlamin.program.comparison import Comparison, Setup
from xlamin.program.graph import walk
from xlamin.program.numbers import is_plain, rounded, stand_in
from xlamin.program.private import private_literals
from xlamin.program.promises import with_true_promises
from xlamin.program.size import size
from xlamin.report import draft
from xlamin.report.bundle import Bundle
from xlamin.search.checkpoint import Checkpoints, Origin
from xlamin.search.passes.inputs import plain_values, seed_all
from xlamin.search.passes.plainer import hide_constants
from xlamin.symptoms.death import Death
from xlamin.symptoms.verdict import Seen

BONUS, CODE, TABLE, FLAT = 73519.0, 91283, np.float32([61873, 55903, 3]), np.full(3, 48211, np.float32)
SALARIES = np.float32([67341, np.nan, 125437])
MARKERS = "73519", "91283", "61873", "55903", "48211", "67341", "125437", "0.0637", "7.3519"


def pay(salaries, rate):
    raised = jnp.where(jnp.abs(salaries) >= 0, salaries, 0) * 1.375 / (2 * np.pi) + BONUS
    codes = salaries.astype(jnp.int32).at[0].apply(lambda code: code + CODE)  # which is embedded
    return raised * rate + TABLE - FLAT, codes ^ CODE, salaries.astype(jnp.bfloat16) * BONUS


@pytest.fixture(scope="module")
def program(store):
    return cleaned_program_of(store, pay, SALARIES, 0.0637)


def rendered(store, program, symptom="run"):
    return lift(Comparison(program, "eager"), Setup(), store, Wording(symptom))


@pytest.mark.parametrize("symptom", ["run", "mismatch"])
def test_inputs_captured_arrays_and_inlined_scalars_go_to_the_data_file(store, program, tmp_path, symptom):
    repro = rendered(store, program, symptom)
    assert [marker for marker in MARKERS if marker in repro.source] == []
    assert "1.375" in repro.source and "6.28318" in repro.source
    repro.write(tmp_path)
    script = {"__name__": "repro", "__file__": str(tmp_path / "repro.py")}
    exec(repro.source, script)
    assert_same(script["slow"](*script["make_inputs"]()), jax.jit(pay)(SALARIES, 0.0637))


def test_the_zip_and_the_draft_hold_no_value_though_the_repro_needs_them(bench, program, tmp_path):
    fault = Fault("test", "none", "pay", Setup(), 30, program, program, Seen(), Seen(), test="true")
    checkpoints, origin = Checkpoints(tmp_path / ".work"), Origin("", "", (), "", {})
    shutil.copy(DATA / "format-2" / "bundle" / "report.json", tmp_path)
    checkpoints.work.mkdir()
    checkpoints.start(origin, fault, 0.0)
    Reduction(bench, Bundle(tmp_path), checkpoints, origin, Progress(), resumed=True).restore()
    with zipfile.ZipFile(tmp_path / "attachments.zip") as archive:
        assert "inputs.npz" not in archive.namelist() and any(name.startswith("code/") for name in archive.namelist())
    assert "73519" in (tmp_path / "reduced.hlo").read_text() and (tmp_path / "inputs.npz").exists()
    posted = posted_bytes(tmp_path)
    forms = [*(each.encode() for each in MARKERS), np.float32(BONUS).tobytes(), TABLE[:2].tobytes()]
    assert b"constant(1.375)" in posted and [each for each in forms if each in posted] == []


def test_a_draft_quotes_nothing_that_was_printed_from_the_data():
    report = Bundle(DATA / "format-2" / "bundle").report()
    death = Death("an internal error", message="shape.cc:88] f32[3] constant({61873, 7.3519e+04}) at 91283.")
    kernels = [replace(report.kernels[0], hlo="constant(48211)")]
    report = replace(report, symptom="crash", original=death, reduced=death, output="67341", kernels=kernels)
    markdown = draft.render(report, {"repro.py": "", "reduced.hlo": ""}, [], has_data=True)
    assert "shape.cc:88] f32[_]" in markdown and [marker for marker in MARKERS if marker in markdown] == []


def test_an_early_zip_that_holds_the_data_keeps_only_the_script(program, tmp_path):
    bundle = Bundle(shutil.copytree(DATA / "format-1" / "bundle", tmp_path / "bundle"))
    np.savez(bundle.folder / "inputs.npz", x=SALARIES)
    (bundle.folder / "reduced.hlo").write_text("constant(73519)")
    with zipfile.ZipFile(bundle.folder / "attachments.zip", "a") as archive:
        archive.write(bundle.folder / "inputs.npz", "inputs.npz")
    bundle.publish(bundle.report(), program)
    assert bundle.attached() == ["repro.py"] and b"73519" not in posted_bytes(bundle.folder)


def test_once_inputs_are_seeded_and_constants_hidden_no_data_is_left(store, program):
    seeded = next(seed_all(program, None))()
    hidden = next(hide_constants(seeded, None))()
    repro = rendered(store, hidden)
    assert size(hidden) < size(seeded) < size(program) and not private_literals(hidden.ops)
    assert not repro.arrays and [marker for marker in MARKERS if marker in repro.source] == []


def test_plain_values_bring_a_nan_without_the_numbers_beside_it(store):
    moves = plain_values(program_of(store, jnp.abs, SALARIES), None)
    made = [str(np.asarray(load(store, Comparison(move(), "none"))["make_inputs"]()[0]).tolist()) for move in moves]
    assert {"[nan, nan, nan]", "[nan, 1.0, nan]", "[-0.0, -0.0, -0.0]", "[60000.0, 60000.0, 60000.0]"} <= set(made)
    assert not any(marker in "".join(made) for marker in MARKERS)


def test_zeros_of_both_signs_are_not_one_repeated_number(store):
    (each,) = program_of(store, jnp.negative, np.float32([0.0, -0.0])).inputs
    assert np.signbit(store.load(each)).tolist() == [False, True]


@pytest.mark.parametrize(
    ("exact", "round"),
    [
        ((400_095_000, 899_750_123), (500_000_000, 799_999_999)),
        ((-4.27, 4.51), (-4.0, 4.0)),
        ((40000.0, 90000.0), (50000.0, 80000.0)),
        ((0.06, 0.06), (0.05, 0.07)),
        ((0.1, 1.0), (0.1, 1.0)),
        ((0, 9), (0, 9)),
    ],
)
def test_seeded_ranges(exact, round):
    assert rounded(*exact) == round


@given(st.lists(st.integers(-(2**63), 2**63), min_size=2) | st.lists(st.floats(-1e30, 1e30), min_size=2))
def test_a_seeded_range_and_a_stand_in_give_no_bound_away(values):
    low, high = rounded(min(values), max(values))
    assert low <= high and all(math.isfinite(bound) for bound in (low, high))
    assert low != min(values) or is_plain(low)
    assert stand_in(max(values)) != max(values) or is_plain(max(values))
    assert len(str(low).lstrip("-").partition("e")[0].replace(".", "").strip("0")) <= 1


def test_a_promise_about_indices_lasts_only_while_they_are_the_users(store):
    def place(x, at):
        return x.at[at].set(x * 2, unique_indices=True), x.at[1:3].set(0.0)

    def promises(program):
        return [op.flag("unique_indices") for op in walk(program.ops) if op.kind == "scatter"]

    program = program_of(store, place, TABLE, np.int32([2, 0, 1]))
    x, at = program.inputs
    assert promises(with_true_promises(replace(program, inputs=(replace(x, key=None), at)), program)) == [True, True]
    for changed in (replace(at, key=None), replace(at, key=None, low=1, high=1)):
        assert promises(with_true_promises(replace(program, inputs=(x, changed)), program)) == [False, True]
