"""The promise, for each design, through `analyze` with no flags. Power stands beside each."""

from functools import partial

import numpy as np
import pytest
import scipy.stats
from designs import accounts, by_day, noisy_days, prices, shares_won, switchback, winner
from twins import at_most

CEILING = 0.06


def check(design, runs, lift, least_power, **keywords):
    false_winners, _ = shares_won(design, runs, **keywords)
    assert at_most(false_winners, CEILING, runs)
    _, power = shares_won(partial(design, lift=lift), runs // 8, **keywords)
    assert power >= least_power


@pytest.mark.parametrize(
    ("per_arm", "lift", "least_power"), [(6, 2.5, 0.2), (20, 2, 0.5), (200, 0.5, 0.6)]
)
def test_accounts_of_very_unequal_sizes(per_arm, lift, least_power):
    check(partial(accounts, per_arm=per_arm), 320, lift, least_power)


@pytest.mark.parametrize("dropped", [[], ["slot"]])
def test_switchbacks(dropped):
    check(lambda rng, lift=0: switchback(rng, lift, slots=56).drop(dropped), 240, 0.2, 0.7)


@pytest.mark.parametrize(("noise", "lift"), [(4, 0.12), (100, 0.6)])
@pytest.mark.parametrize("traffic_sd", [None, 0.7])
def test_fourteen_noisy_days(noise, lift, traffic_sd):
    check(partial(noisy_days, noise=noise, traffic_sd=traffic_sd), 400, lift, 0.7)


def test_noisy_days_under_the_sequential_rule():
    check(partial(noisy_days, noise=30), 240, 0.6, 0.7, sequential=True)


@pytest.mark.parametrize(("visitors", "dearer"), [(1000, 10), (5000, 10), (2000, 3)])
def test_prices_far_apart(visitors, dearer):
    check(
        partial(prices, visitors=visitors, dearer=dearer),
        320,
        50 * np.sqrt(dearer / visitors) + 1,
        0.5,
    )


def test_prices_far_apart_under_the_sequential_rule():
    check(partial(prices, visitors=3000, days=20), 160, 8, 0.5, sequential=True)


@pytest.mark.parametrize("is_quota", [False, True])
def test_an_ordinary_test_keeps_its_power(is_quota):
    """Against the pooled z-test on the same runs, at a lift that it finds 80% of the time."""
    rng, runs, lost = np.random.default_rng(0), 500, 0
    for _ in range(runs):
        visitors = np.full((14, 2), 1000) if is_quota else rng.multinomial(2000, [0.5, 0.5], 14)
        conversions = rng.binomial(visitors, [0.1, 0.1103])
        table = [conversions.sum(axis=0), (visitors - conversions).sum(axis=0)]
        by_z = scipy.stats.chi2_contingency(table, correction=False).pvalue < 0.05
        lost += by_z and winner(by_day(visitors, conversions)) is None
    assert lost / runs <= 0.03
