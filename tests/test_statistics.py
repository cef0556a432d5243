"""The error rates that docs/contributors/method.md states, on simulated times."""

import math

import numpy as np
import pytest

from xlamin.measure.budget import Budget
from xlamin.measure.statistics import CONFIRMATION, SEARCH, TRIAGE, share_of_attempt

RUNS = 2000
FIRST_CONFIRMATION = CONFIRMATION.with_share(share_of_attempt(1))


def noisy_ratios(rng, ratio, spread):
    """Both sides drift together, each has its own noise, and one block in twenty takes up to three times as long."""
    speed = 0.0

    def block():
        nonlocal speed
        speed += rng.normal(0, 0.03)
        burst = rng.uniform(1.5, 3) if rng.random() < 0.05 else 1
        return math.exp(speed + rng.normal(0, spread)) * burst

    return lambda: ratio * block() / block()


def simulate(plan, ratio, threshold, spread=0.07, runs=RUNS):
    """The share of yeses, and the mean number of samples."""
    rng, yes, samples = np.random.default_rng(0), 0, []
    for _ in range(runs):
        draw, ratios = noisy_ratios(rng, ratio, spread), []
        while plan.needs_more(ratios, threshold):
            ratios.append(draw())
        yes += bool(plan.exceeds(ratios, threshold))
        samples += ratios
    return yes / runs, len(samples) / runs


@pytest.mark.parametrize(
    ("plan", "ratio", "threshold", "most"),
    [
        (SEARCH, 1.0, 1.5, 0.01),
        (SEARCH, 1.3, 1.5, 0.05),
        (TRIAGE, 1.0, 1.3, 0.01),
        (FIRST_CONFIRMATION, 1.0, 1.3, 0.001),
    ],
)
def test_false_yeses(plan, ratio, threshold, most):
    assert simulate(plan, ratio, threshold)[0] <= most


@pytest.mark.parametrize(
    ("plan", "ratio", "threshold"), [(SEARCH, 2.0, 1.5), (TRIAGE, 1.7, 1.3), (FIRST_CONFIRMATION, 2.0, 1.3)]
)
def test_a_clear_effect_is_missed_less_than_one_time_in_eight(plan, ratio, threshold):
    assert simulate(plan, ratio, threshold)[0] >= 0.875


def test_seven_attempts_at_confirmation_share_one_error_rate():
    plans = [CONFIRMATION.with_share(share_of_attempt(number)) for number in range(1, 8)]
    assert sum(simulate(plan, 1.3, 1.3, runs=400)[0] for plan in plans) <= 0.05


def test_a_clear_loser_costs_about_one_sample_and_a_close_call_more():
    assert simulate(SEARCH, 1.0, 2.0)[1] < 1.1 < 2 < simulate(SEARCH, 2.0, 2.0)[1]


def test_more_baselines_make_the_test_stricter():
    assert simulate(TRIAGE.with_share(0.1), 1.15, 1.3)[0] < 0.7 * simulate(TRIAGE, 1.15, 1.3)[0]


def test_a_block_within_a_budget_ends_early_and_the_rest_goes_on():
    now = [0.0]
    budget = Budget(100, lambda: now[0])
    with budget.at_most(10):
        while True:
            budget.check()
            now[0] += 3
    assert (budget.spent, budget.left) == (12, 88)


def test_two_large_ratios_end_the_final_check_only_if_their_interval_is_above_one():
    assert CONFIRMATION.exceeds([20.0, 21.0], 1.3) is True
    assert CONFIRMATION.needs_more([4.0, 6.0], 1.3)
