"""The symptoms that compare two costs."""

import jax.numpy as jnp
import pytest
from msgspec.structs import replace
from planted import X, check, repro_of

from xlamin.symptoms.compile import Compile
from xlamin.symptoms.effort import Effort
from xlamin.symptoms.run import Run
from xlamin.symptoms.verdict import Gap, Holds, Rejected, Unsure

SLEEPS = "slow = lambda x: time.sleep(0.1) or "


@pytest.mark.parametrize(
    ("planted", "why"),
    [
        (SLEEPS + "f(x) + 1", "the two sides give different values"),
        (f"fast = lambda x, known=f(*make_inputs()): known\n{SLEEPS}f(x)", "the two sides give different values"),
        (f"fast = lambda x: x / 0\n{SLEEPS}x / 0", "its results are NaN, infinite or subnormal"),
    ],
)
def test_an_unfair_slowdown_does_not_count(bench, planted, why):
    assert check(bench, Run(), planted, effort=Effort.FRESH).why.endswith(why)


def test_an_output_that_is_rightly_infinite_hides_no_slowdown(bench):
    assert isinstance(check(bench, Run(), SLEEPS + "f(x)", lambda x: (jnp.sin(x) * 2, x.sum() / 0), (X,)), Holds)


def compiling(slow_seconds, fast_seconds):
    """Each side reports a compilation of so many seconds, as JAX does."""
    event = "jax.monitoring.record_event_duration_secs('/backend_compile_duration', {}) or np.sin(x)"
    return f"slow = lambda x: {event.format(slow_seconds)}\nfast = lambda x: {event.format(fast_seconds)}"


@pytest.mark.parametrize(("slow", "fast", "verdict"), [(9.0, 1.0, Holds), (1.0, 1.0, Rejected), (0.09, 0.01, Rejected)])
def test_a_slow_compile_needs_a_ratio_and_a_gap_in_fresh_processes(bench, slow, fast, verdict):
    found = check(bench, Compile(), compiling(slow, fast), effort=Effort.FINAL)
    assert isinstance(found, verdict) and found.seen.ratio == pytest.approx(slow / fast)


def gap(*ratios):
    return Gap(tuple((0.01 * ratio, 0.01) for ratio in ratios))


@pytest.mark.parametrize(
    ("seen", "best", "verdict"),
    [
        (gap(6, 6), None, Holds),
        (gap(6, 6), gap(10, 10), Rejected),
        (gap(9.5, 9.5), gap(10, 10), Holds),
        (gap(2), None, Rejected),
        (gap(3.0, 5.0, 4.0, 3.9, 4.1), None, Unsure),
    ],
)
def test_a_smaller_program_keeps_much_of_the_ratio_and_a_close_call_is_no_rejection(seen, best, verdict):
    assert isinstance(Run().keeping(gap(10, 10, 10)).judge(seen, best), verdict)


def test_a_slowdown_of_page_faults_is_searched_with_a_steady_heap_and_its_script_says_so(bench, monkeypatch):
    samples = gap(1.6, 1.6).samples
    criterion, plain = Run().keeping(Gap(samples, maps_afresh=True)), Run().keeping(Gap(samples))
    assert criterion.floor > plain.floor and "31 << 20" not in repro_of(bench, "").source
    monkeypatch.setattr(bench, "setup", replace(bench.setup, has_used_heap=True))
    assert "np.empty(31 << 20" in repro_of(bench, "").source
    assert isinstance(check(bench, criterion, SLEEPS + "f(x)"), Holds)
    assert isinstance(check(bench, criterion, "fast = lambda x: time.sleep(0.1) or f(x)"), Rejected)
