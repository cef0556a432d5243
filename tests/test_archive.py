"""A sample is called fixed only if it ran as it was stored."""

import json
import shutil

import pytest
from support import DATA

from xlamin import archive


def status_with(folder, **changes):
    """Of a sample whose test looks for a sort, and whose program has one."""
    index = shutil.copytree(DATA / "format-1" / "archive" / "sort", folder / "samples" / "a") / "sample.json"
    sample = json.loads(index.read_text())
    sample["report"] |= changes
    index.write_text(json.dumps(sample))
    ((_, status, detail),) = archive.check(folder / "samples")
    return status, detail


@pytest.mark.parametrize("test", ["python judge.py 2>/dev/null", "sh ./judge --strict", "grep -qf patterns"])
def test_a_test_that_lacks_its_file_cannot_run(tmp_path, monkeypatch, test):
    monkeypatch.chdir(tmp_path)
    assert status_with(tmp_path, test=test)[0] == "cannot run"


def test_a_test_that_was_scrubbed_is_not_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert status_with(tmp_path, test="touch ran; false", test_is_scrubbed=True)[0] == "cannot run"
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="this machine has a GPU")
def test_a_sample_from_a_gpu_cannot_run_on_the_cpu(tmp_path):
    status, detail = status_with(tmp_path, test="false", setup={"backend": "gpu"})
    assert status == "cannot run" and "needs the backend gpu" in detail


def test_a_release_that_a_sample_needs_is_not_downloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    status, detail = status_with(tmp_path, test="false", baseline="version:0.7.0")
    assert status == "cannot run" and "nothing is downloaded" in detail
