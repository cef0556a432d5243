import tracemalloc

import pytest
from hypothesis import given, settings
from support import DATA, damaged

from xlamin import limits
from xlamin.errors import XlaminError
from xlamin.triage.logs import read_log

LOGS = [(DATA / f"recompile_projection.jax-{version}.log").read_text() for version in ("0.4.31", "0.10.2")]


def findings(path, text, **saved_as):
    path.write_text(text, **saved_as)
    return {each.function: (each.count, each.cause.partition(":")[0]) for each in read_log(path).findings}


@pytest.mark.parametrize("log", LOGS, ids=["0.4", "today"])
@pytest.mark.parametrize(
    "prefix", ["", "WARNING:2026-01-02 03:04:05,678:jax._src.dispatch:198: ", "W0102 03:04:05.6 1 pxla.py:9] "]
)
def test_both_wordings_with_and_without_prefixes(tmp_path, log, prefix):
    text = "My run\n\n" + "".join(prefix + line for line in log.splitlines(True))
    again = 6, "the same signature compiled again"
    found = findings(tmp_path / "é run.log", text, encoding="utf-8-sig", newline="\r\n")
    assert found == {"to_reduced": again, "to_full": again}


def test_a_changed_signature_is_told_from_the_same_one(tmp_path):
    line = "Compiling jit({}) with global shapes and types (ShapedArray(float32[{}]),). Argument mapping: ().\n"
    text = "".join(line.format(name, size) for size in range(1, 6) for name in ("step", "multiply"))
    assert findings(tmp_path / "a.log", text) == {"step": (5, "the shape of `argument 0` keeps changing")}


def test_memory_does_not_grow_with_the_log(tmp_path):
    def peak(copies):
        (tmp_path / "a.log").write_text(LOGS[1] * copies + "x" * 10_000 * copies)
        tracemalloc.start()
        read_log(tmp_path / "a.log")
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(750) < 1.5 * peak(250)


def test_a_log_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LOG_BYTES", 100)
    with pytest.raises(XlaminError, match="limit of 100 bytes in a log"):
        findings(tmp_path / "a.log", LOGS[0])


@settings(max_examples=150)
@given(damaged(LOGS[0]) | damaged(LOGS[1]))
def test_a_damaged_log_gives_a_clear_error_or_counts_what_is_left(tmp_path_factory, text):
    try:
        found = findings(tmp_path_factory.mktemp("log") / "a.log", text)
    except XlaminError as error:
        assert "holds no compilation" in str(error)
    else:
        assert all(count <= text.count("Compiling ") for count, _ in found.values())
        assert "descend" not in found
