import numpy as np
import pytest
from twins import at_most, revenue

import bestarm as ba
from bestarm.core.moments import Moments
from bestarm.stats.sequential.evidence import Evidence

VISITORS = np.array([[1000, 1000], [1800, 200], [500, 1500]])
RUNS = 1500


def evidence_by_period(tally_until):
    return np.exp(
        [
            Evidence(2, is_rate=t.is_rate).through(t.moments).log_e
            for t in map(tally_until, (1, 2, 3))
        ]
    )


def test_reference_figures_for_rates():
    s = np.array([[62, 45], [110, 8], [21, 40]])
    e = evidence_by_period(lambda end: ba.Tally.from_counts(s[:end], VISITORS[:end]))
    assert e[:, 0, 1] == pytest.approx([2.48894541, 4.25769175, 11.3117632])
    assert e[:, 1, 0] == pytest.approx([0.25518925, 0.18375186, 0.12637048])


def test_reference_figures_for_values():
    s = np.array([[3100, 2250], [5500, 400], [1050, 2000]])
    squares = np.array([[310000, 200000], [560000, 30000], [90000, 180000]]) - s**2 / VISITORS
    e = evidence_by_period(lambda end: ba.Tally.from_values(s[:end], squares[:end], VISITORS[:end]))
    assert e[:, 0, 1] == pytest.approx([1.59128929, 2.03565599, 3.25438429])
    assert e[:, 1, 0] == pytest.approx([0.372772446, 0.28831448, 0.211005621])


def watch(rates, traffic, periods=60, split="even", **settings):
    """Look after every period, while the base rate drifts and the split may chase the leader."""
    rng, rates = np.random.default_rng(0), np.array(rates)
    evidence = Evidence(rates.size, is_rate=True, runs=(RUNS,), **settings)
    ever_enough = np.zeros((RUNS, rates.size), dtype=bool)
    for period in range(periods):
        shares = np.ones((RUNS, rates.size))
        if split == "uneven":
            shares[:, 0] = 9
        elif split == "chasing":
            shares[np.arange(RUNS), evidence.so_far.mean.argmax(axis=1)] = 9
        n = rng.multinomial(traffic, shares / shares.sum(axis=1, keepdims=True))
        s = rng.binomial(n, rates * (1 - 0.3 * abs(np.sin(period / 5))))
        evidence.advance(Moments(n * 1.0, s * 1.0, s * (1 - s / np.maximum(n, 1))))
        ever_enough |= evidence.good_enough
    return evidence, ever_enough


@pytest.mark.parametrize("split", ["even", "uneven", "chasing"])
@pytest.mark.parametrize(
    ("rate", "traffic", "arms"),
    [(0.002, 20_000, 2), (0.05, 1000, 4), (0.22, 60, 2), (0.95, 400, 3)],
)
def test_identical_arms_seldom_get_a_winner_or_lose_an_arm(rate, traffic, arms, split):
    dropped = watch([rate] * arms, traffic, split=split)[0].dropped
    assert at_most(np.mean((~dropped).sum(axis=1) == 1), 0.05, RUNS)
    assert at_most(dropped[:, 0].mean(), 0.05, RUNS)


@pytest.mark.parametrize("rates", [[0.05, 0.065], [0.8, 0.86]])
@pytest.mark.parametrize("lower_is_better", [False, True])
def test_a_real_difference_is_found(rates, lower_is_better):
    dropped = watch(rates, 1000, lower_is_better=lower_is_better)[0].dropped
    assert dropped[:, int(lower_is_better)].mean() > 0.95


@pytest.mark.parametrize("shares", [(500, 500), (900, 100)])
def test_identical_skewed_revenue_seldom_gets_a_winner(shares):
    rng, runs = np.random.default_rng(0), 600
    evidence = Evidence(2, is_rate=False, runs=(runs,))
    for period in range(30):
        arms = [
            revenue(rng, (runs, n), price=1 + period / 30)
            for n in (shares if period < 20 else shares[::-1])
        ]
        parts = [
            (np.full(runs, x.shape[1] * 1.0), x.sum(axis=1), x.var(axis=1) * x.shape[1])
            for x in arms
        ]
        evidence.advance(Moments(*np.stack(parts, axis=-1)))
    assert at_most(evidence.dropped.any(axis=1).mean(), 0.05, runs)


@pytest.mark.parametrize("rate", [0.05, 0.6])
def test_the_margin_ends_a_tie_and_seldom_passes_a_worse_arm(rate):
    assert watch([rate, rate], 5000, margin=0.1)[1].any(axis=1).mean() > 0.9
    assert at_most(watch([rate, rate * 1.101], 5000, margin=0.1)[1][:, 0].mean(), 0.05, RUNS)
    worse_is_higher = watch([rate, rate * 1.112], 5000, margin=0.1, lower_is_better=True)[1]
    assert at_most(worse_is_higher[:, 1].mean(), 0.05, RUNS)
