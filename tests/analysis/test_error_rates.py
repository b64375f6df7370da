"""The promised error rates, through the whole of `analyze`."""

import numpy as np
import pytest
from twins import at_most, revenue, tally_of_values

import bestarm as ba

RUNS = 1200
FIXED_CEILING = 0.06  # the fixed rule keeps α to within a point


def analyses(rates, visitors, runs=RUNS, **keywords):
    rng, visitors = np.random.default_rng(0), np.array(visitors)
    tallies = (ba.Tally.from_counts(rng.binomial(visitors, rates), visitors) for _ in range(runs))
    return [ba.analyze(tally, **keywords) for tally in tallies]


def check_promise(results):
    assert not any(result.verdict.status == "untrusted" for result in results)
    assert at_most(
        np.mean([r.verdict.status == "winner" for r in results]), FIXED_CEILING, len(results)
    )
    assert at_most(
        np.mean(["A" not in r.verdict.shortlist for r in results]), FIXED_CEILING, len(results)
    )
    assert at_most(
        np.mean([any(a.beats_control for a in r.arms) for r in results]), 0.03, len(results)
    )


def misses(intervals, truth):
    return np.mean([not low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize("visitors", [[4000, 4000], [9000, 1000], [2000] * 5])
@pytest.mark.parametrize("rate", [0.002, 0.05, 0.5, 0.95])
def test_identical_rates(rate, visitors):
    check_promise(analyses(rate, visitors, split=visitors))


@pytest.mark.parametrize("rate", [0.002, 0.1, 0.9])
def test_identical_rates_while_the_split_and_the_base_rate_move(rate):
    visitors = [[9000, 1000], [5000, 5000], [1000, 9000]]
    check_promise(analyses(rate * np.array([[1], [0.8], [0.5]]), visitors, runs=500))


@pytest.mark.parametrize("visitors", [[2000, 2000], [3600, 400], [1000] * 4])
def test_identical_skewed_revenue(visitors):
    rng = np.random.default_rng(0)
    tallies = (tally_of_values([[revenue(rng, n) for n in visitors]]) for _ in range(RUNS))
    check_promise([ba.analyze(tally, split=visitors) for tally in tallies])


def test_a_planned_difference_is_found():
    results = analyses([0.02, 0.03], [3826, 3826])
    assert np.mean([r.verdict.winner == "B" for r in results]) == pytest.approx(0.8, abs=0.035)


@pytest.mark.parametrize("visitors", [[5000, 5000], [9000, 1000]])
@pytest.mark.parametrize("rate", [0.002, 0.05, 0.75])
def test_intervals_of_rates_cover(rate, visitors):
    arms = [r.arms[1] for r in analyses([rate, rate * 1.25], visitors, split=visitors)]
    assert at_most(misses([arm.lift_interval for arm in arms], 0.25), FIXED_CEILING, RUNS)
    assert at_most(misses([arm.interval for arm in arms], rate * 1.25), FIXED_CEILING, RUNS)


@pytest.mark.parametrize("rate", [0.03, 0.6])
def test_sequential_intervals_cover_under_a_moving_split(rate):
    rates = rate * np.outer([1, 0.9, 0.8], [1, 1.2])
    results = analyses(rates, [[3000, 1000], [2000, 2000], [1000, 3000]], runs=400, sequential=True)
    intervals = [r.arms[1].lift_interval for r in results]
    assert at_most(misses(intervals, 0.2), 0.05, 400)
    assert np.median(np.ptp(intervals, axis=1)) < 1


@pytest.mark.parametrize("sequential", [False, True])
def test_intervals_of_revenue_cover(sequential):
    rng, runs = np.random.default_rng(0), 600
    tallies = (
        tally_of_values([[revenue(rng, 5000), revenue(rng, 5000, price=1.2)]]) for _ in range(runs)
    )
    intervals = [
        ba.analyze(tally, sequential=sequential).arms[1].lift_interval for tally in tallies
    ]
    assert at_most(misses(intervals, 0.2), FIXED_CEILING, runs)


def test_the_margin_under_the_fixed_rule():
    ties = analyses([0.1, 0.1], [40_000] * 2, runs=300, margin="10%")
    assert np.mean([r.verdict.status == "equivalent" for r in ties]) > 0.9
    verdicts = [r.verdict for r in analyses([0.1, 0.1, 0.1101], [9000] * 3, margin="10%")]
    wrong = [v.status in ("equivalent", "winner") and v.leader != "C" for v in verdicts]
    assert at_most(np.mean(wrong), 0.05, RUNS)
