"""What a release stored opens in every later one. data/format-* must never be regenerated."""

import json
import shutil

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA, ROOT, damaged

from xlamin import archive
from xlamin.cli import main
from xlamin.errors import XlaminError
from xlamin.measure.bench import Bench
from xlamin.measure.budget import Budget
from xlamin.pipeline.reduction import Reduction
from xlamin.pipeline.request import Progress
from xlamin.program.comparison import Setup
from xlamin.program.text import to_stablehlo
from xlamin.program.values import ValueStore
from xlamin.report.bundle import Bundle
from xlamin.search.checkpoint import Checkpoints
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap

STORED = DATA / "format-1"


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(STORED / "bundle", tmp_path / "bundle")


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def test_a_stored_bundle_and_its_checkpoint_open_whole(bundle):
    report, checkpoints = Bundle(bundle).confirmed_report(), Checkpoints(bundle / ".work")
    steps = [checkpoints.step(stored) for stored in checkpoints.read().steps]
    assert (report.function, report.culprits[0].name, checkpoints.fault().baseline) == ("demodulate", "fusion", "eager")
    assert all("stablehlo.cosine" in to_stablehlo(step.program) for step in steps)
    Bundle(bundle).publish(report, steps[-1].program)
    new, old = (json.loads((folder / "report.json").read_text()) for folder in (bundle, STORED / "bundle"))
    assert old["environment"].items() <= new["environment"].items()
    assert {key for key in old if new.get(key) != old[key]} <= {
        "environment",
        "format",
        "setup",
        "original",
        "reduced",
        "kernels",
        "original_kernels",
    }
    assert [new[key]["samples"] for key in ("original", "reduced")] == [
        old[key]["samples"] for key in ("original", "reduced")
    ]
    assert old["setup"].items() <= new["setup"].items()
    assert report.reduced.estimate == pytest.approx([old["reduced"][key] for key in ("ratio", "low", "high")])
    assert report.kernels[0].hlo == old["kernels"][0]["hlo"]


def test_a_checkpoint_of_format_1_resumes_without_a_cure(bundle, monkeypatch):
    """The stored fault needs jax 0.10, so the samples come from a simulated clock."""

    def observe(self, bench, repro, effort):
        has_fault = "cos" in repro.source
        return Gap(((0.006 if has_fault else 0.001, 0.001),) * 3, effort)

    monkeypatch.setattr(Run, "observe", observe)
    checkpoints = Checkpoints(bundle / ".work")
    trials, store = checkpoints.read().trials, ValueStore(bundle / ".work" / "values")
    with Bench(Setup(), store, Budget(600)) as bench:
        reduction = Reduction(bench, Bundle(bundle), checkpoints, checkpoints.read().origin, Progress(), resumed=True)
        report = reduction.run(explain=False)
    assert report.confirmed and report.same_fault is None and report.trials > trials
    assert "| the script |" in (text := (bundle / "issue.md").read_text()) and "| the program that" not in text


def test_a_missing_attachment_is_restored_and_what_was_measured_stays(bundle):
    script, checkpoints = (bundle / "repro.py").read_text(), Checkpoints(bundle / ".work")
    (bundle / "attachments.zip").unlink()
    assert not Bundle(bundle).is_whole
    with Bench(Setup(), ValueStore(bundle / ".work" / "values"), Budget(600)) as bench:
        Reduction(bench, Bundle(bundle), checkpoints, checkpoints.read().origin, Progress(), resumed=True).restore()
    assert Bundle(bundle).is_whole and any(name.startswith("slow/") for name in Bundle(bundle).attached())
    assert Bundle(bundle).report().culprits[0].name == "fusion" and (bundle / "repro.py").read_text() == script


def test_a_stored_archive_opens_and_runs():
    assert archive.samples(STORED / "archive")["sort"].report.symptom == "test"
    result = json.loads(run("archive", "check", "--json", "--dir", STORED / "archive").stdout)
    assert [(each["name"], each["status"]) for each in result["samples"]] == [("sort", "still there")]


def only_gained_fields(old, new):
    if isinstance(old, dict):
        return all(key in new and only_gained_fields(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(only_gained_fields, old, new))
    return old == new


def test_a_bundle_of_format_2_opens_whole_with_its_checkpoint_and_its_cure(tmp_path):
    stored = DATA / "format-2" / "bundle"
    folder = shutil.copytree(stored, tmp_path / "bundle")
    report, checkpoints = Bundle(folder).confirmed_report(), Checkpoints(folder / ".work")
    steps = [checkpoints.step(each) for each in checkpoints.read().steps]
    assert (report.culprits[0].name, checkpoints.fault().baseline) == ("fusion", "eager")
    assert "fusion" in report.same_fault.cure
    assert all("stablehlo.cosine" in to_stablehlo(step.program) for step in steps)
    Bundle(folder).publish(report, steps[-1].program)
    new, old = (json.loads((each / "report.json").read_text()) for each in (folder, stored))
    assert only_gained_fields(old | {"format": new["format"]}, new)


def test_an_archive_of_format_2_opens_whole():
    sample = archive.samples(DATA / "format-2" / "archive")["sum_of_gathers"]
    assert (sample.report.symptom, sample.report.baseline) == ("memory", "respelled:in-pieces")
    assert sample.report.reduced.ratio == pytest.approx(2.9, abs=0.05)


def test_archive_check_tells_fixed_from_cannot_run(tmp_path):
    for name, old, new in [("a", "stablehlo.sort", "stablehlo.fft"), ("b", "import jax\n", "import no_such_jax\n")]:
        for path in shutil.copytree(STORED / "archive" / "sort", tmp_path / name).iterdir():
            path.write_text(
                path.read_text().replace(old, new)
                if path.suffix == (".json" if name == "a" else ".py")
                else path.read_text()
            )
    assert [status for _, status, _ in archive.check(tmp_path)] == ["fixed", "cannot run"]


def test_the_same_program_under_other_names_is_a_duplicate(bundle, tmp_path):
    name, is_new = archive.add(bundle, tmp_path / "samples", upstream="https://example.org/1")
    for file in ("repro.py", "reduced.mlir", "report.json"):
        (bundle / file).write_text((bundle / file).read_text().replace("demodulate", "other").replace("%arg", "%input"))
    assert is_new and archive.add(bundle, tmp_path / "samples") == (name, False)
    assert "https://example.org/1" in run("archive", "list", "--dir", tmp_path / "samples").stdout


def test_the_shipped_samples_cover_every_symptom():
    samples = archive.samples(ROOT / "samples")
    assert len(samples) >= 8
    assert {each.report.symptom for each in samples.values()} == {
        "run",
        "compile",
        "memory",
        "mismatch",
        "crash",
        "test",
    }


def test_a_newer_format_is_refused(bundle):
    (bundle / "report.json").write_text('{"format": 99, "other": "fields"}')
    result = run("explain", bundle)
    assert result.exit_code == 1 and "has format 99" in result.stderr and "Upgrade xlamin" in result.stderr


def test_offline_the_message_is_clear_and_the_bundle_stays_whole(bundle, tmp_path):
    before = {path: path.read_bytes() for path in bundle.iterdir() if path.is_file()}
    offline = {"UV_OFFLINE": "1", "UV_CACHE_DIR": str(tmp_path / "uv"), "XDG_CACHE_HOME": str(tmp_path)}
    result = run("explain", bundle, "--versions", "0.9.0", env=offline)
    assert result.exit_code == 1 and "cannot be reached" in result.stderr
    assert before == {path: path.read_bytes() for path in bundle.iterdir() if path.is_file()}


def damage_to(*names):
    return st.one_of(st.tuples(st.just(name), damaged((STORED / "bundle" / name).read_text())) for name in names)


@settings(max_examples=200)
@given(damage_to("report.json", "reduced.mlir", ".work/checkpoint.json", ".work/fault.json"))
def test_a_damaged_bundle_gives_a_clear_error_or_a_draft(tmp_path_factory, damage):
    folder = shutil.copytree(STORED / "bundle", tmp_path_factory.mktemp("damaged") / "b")
    (folder / damage[0]).write_text(damage[1])
    try:
        checkpoints = Checkpoints(folder / ".work")
        checkpoints.fault()
        Bundle(folder).publish(
            Bundle(folder).confirmed_report(), checkpoints.step(checkpoints.read().steps[-1]).program
        )
        archive.add(folder, folder.parent / "samples")
    except XlaminError as error:
        assert str(error).endswith(".") and len(str(error)) < 800
    else:
        assert "## Script" in (folder / "issue.md").read_text()
