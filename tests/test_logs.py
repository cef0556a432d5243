import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA, damaged

from xlamin import limits
from xlamin.capture.target import Target
from xlamin.errors import XlaminError
from xlamin.triage.log_messages import messages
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


def compilations(name, sizes, prefix=""):
    """As jax 0.10 logs them."""
    return "".join(
        f"{prefix}Finished tracing {name} for jit in 0.001 sec\n"
        f"{prefix}Compiling jit({name}) with global shapes and types (ShapedArray(float32[{size}]),). "
        "Argument mapping: (UnspecifiedValue,).\n"
        f"{prefix}Finished XLA compilation of jit({name}) in 0.02 sec\n"
        for size in sizes
    )


def counts(path, text):
    return {name: count for name, (count, _) in findings(path / "a.log", text).items()}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("three_lambdas.log", {}),
        ("four_ranks.log", {}),
        ("named_gradient.log", {"gradient": 8}),
        ("slurm-1.out", {"to_reduced": 6, "to_full": 6}),
        ("wrapped.log", {"to_reduced": 6, "to_full": 6}),
    ],
)
def test_logs_as_people_bring_them(name, expected):
    assert Target.of_path(DATA / "inputs" / name).kind == "log"
    assert {each.function: each.count for each in read_log(DATA / "inputs" / name).findings} == expected


@pytest.mark.parametrize(
    "label", ["[rank{}]: ", "{}: ", "[1,{}]<stderr>:", "(Worker pid=41{}) ", "train-{}  | ", "INFO process={} ", ""]
)
def test_each_rank_counts_alone_with_or_without_a_label(tmp_path, label):
    lines = (compilations("init", [3]) + compilations("step", [8] * 5)).splitlines(True)
    assert counts(tmp_path, "".join(label.format(rank) + line for line in lines for rank in range(4))) == {"step": 5}


def test_runs_that_follow_each_other_in_one_log_count_alone(tmp_path):
    run = "".join(compilations(name, [3]) for name in ("convert_element_type", "init", "step"))
    assert counts(tmp_path, run * 4) == {}
    assert counts(tmp_path, (compilations("init", [3]) + compilations("step", [3])) * 4) == {"init": 4, "step": 4}


@pytest.mark.parametrize("clock", ["[{}.125] ", "12:00:0{} ", "2026-01-0{} 10:00:00,123 ", "{}: loss 0.3\n"])
def test_a_clock_or_a_counter_is_no_rank(tmp_path, clock):
    assert counts(tmp_path, "".join(compilations("step", [8], clock.format(k)) for k in range(5))) == {"step": 5}


@pytest.mark.parametrize(
    ("name", "sizes", "is_found"),
    [
        ("<lambda>", [8] * 20, True),
        ("<unnamed wrapped function>", [8] * 20, True),
        ("step", [8] * 3, False),
        ("mean", [8] * 4, True),
        ("gradient", range(1, 9), True),
        ("add", [8] * 4, True),
        ("add", range(1, 20), False),
        ("broadcast_in_dim", [8] * 9, False),
        ("_where", range(1, 20), False),
    ],
)
def test_a_name_that_several_functions_may_have(tmp_path, name, sizes, is_found):
    assert bool(counts(tmp_path, compilations(name, sizes))) == is_found


@settings(max_examples=40)
@given(st.integers(20, 150), st.sampled_from(LOGS))
def test_a_terminal_may_break_a_line_anywhere(tmp_path_factory, width, log):
    lines = ["\x1b[33mWARNING:jax._src.dispatch:\x1b[0m" + line for line in log.splitlines()]
    pieces = (line[start : start + width] for line in lines for start in range(0, len(line), width))
    whole, wrapped = (tmp_path_factory.mktemp("log") / "a.log" for _ in range(2))
    whole.write_text(log)
    wrapped.write_text("\n".join(pieces))
    assert list(messages(wrapped)) == list(messages(whole))
