"""Periods that disagree, and lifts that fade."""

import numpy as np
import polars as pl
import pytest
import scipy.stats
from designs import by_day, noisy_days
from twins import at_most, revenue, tally_of_values

import bestarm as ba


def randomized_days(lifts, daily=20_000, seed=0):
    rng = np.random.default_rng(seed)
    visitors = rng.multinomial(daily, [0.5, 0.5], len(lifts))
    rates = 0.05 * np.column_stack([np.ones(len(lifts)), 1 + np.array(lifts)])
    return by_day(visitors, rng.binomial(visitors, rates))


@pytest.mark.parametrize("seed", range(3))
def test_noisy_days_of_equal_traffic_get_the_paired_t_test(seed):
    rng = np.random.default_rng(seed)
    conversions = rng.binomial(5000, rng.normal(0.1, 0.015, (28, 2)))
    result = ba.analyze(by_day(np.full((28, 2), 5000), conversions))
    assert result.verdict.pvalue == pytest.approx(
        scipy.stats.ttest_rel(*conversions.T).pvalue, abs=0.03
    )
    assert result.noise > 5
    assert "this verdict allows for that" in result.verdict.text
    assert max(arm.prob_best for arm in result.arms) == pytest.approx(
        1 - result.verdict.pvalue / 2, abs=0.02
    )


def test_a_randomized_test_keeps_its_verdict_and_says_that_the_lift_varies():
    frame = randomized_days([0.5, -0.3] * 7)
    result, pooled = ba.analyze(frame), ba.analyze(frame, time="none")
    assert (result.verdict.winner, result.noise) == ("treatment", 1)
    assert result.verdict.lift_interval == pytest.approx(pooled.verdict.lift_interval)
    assert "varies from period to period, and this is its average" in result.verdict.text
    assert ba.analyze(frame, split="platform").verdict.winner is None


def test_a_bandits_own_periods_get_only_the_check():
    frame = noisy_days(np.random.default_rng(0), 50)
    counts = (frame[name].to_numpy().reshape(-1, 2) for name in ("conversions", "visitors"))
    result = ba.analyze(ba.Tally.from_counts(*counts, adaptive=True))
    assert (result.noise, result.checks["periods_agree"].passed) == (1, False)


def test_running_totals_are_exempt():
    frame = noisy_days(np.random.default_rng(0), 50)
    running = frame.with_columns(pl.col("visitors", "conversions").cum_sum().over("variant"))
    result = ba.analyze(running, cumulative=True)
    assert (result.noise, "periods_agree" in result.checks) == (1, False)


def test_a_gain_that_is_all_in_the_first_week_is_not_recommended():
    frame = randomized_days([0.5] * 7 + [-0.04] * 21)
    result = ba.analyze(frame)
    verdict, later = result.verdict, ba.analyze(frame.tail(42)).arms[1].lift
    assert (verdict.winner, verdict.recommended) == ("treatment", None)
    assert (verdict.lasting_lift, result.arms[1].lasting_lift) == (None, None)
    assert verdict.later_lift == pytest.approx(later, abs=1e-3)
    assert "reverses: it was +" in verdict.text and "before 2026-01-12" in verdict.text
    assert "likely to last" not in str(result)


@pytest.mark.parametrize(
    ("lifts", "said"),
    [
        (np.linspace(0.5, 0.1, 14), "fades"),
        ([0.9] + [0.1] * 13, "fades"),
        (np.linspace(-0.5, -0.1, 14), "fades"),
        (np.linspace(0.1, 0.5, 14), "grows"),
    ],
)
def test_a_trend_is_named(lifts, said):
    verdict = ba.analyze(randomized_days(lifts)).verdict
    assert f"The lift of treatment {said}" in verdict.text
    assert verdict.recommended == verdict.winner is not None
    assert (verdict.lasting_lift is None) == (said == "fades")


@pytest.mark.parametrize("kind", ["thin", "lopsided", "revenue", "signed"])
def test_a_steady_lift_seldom_fails_the_check_whatever_the_base_rate_does(kind):
    rng, runs, results = np.random.default_rng(0), 400, []
    levels = np.outer(rng.uniform(0.5, 1.5, 30), [1, 1.3])
    for _ in range(runs):
        if kind == "revenue":
            tally = tally_of_values(
                [[revenue(rng, 400, 0.05 * own) for own in day] for day in levels]
            )
        elif kind == "signed":
            tally = tally_of_values(
                [[rng.normal(day[0] - 1 + gap, 3, 50) for gap in (0, 1)] for day in levels]
            )
        else:
            visitors = rng.multinomial(600, [0.5, 0.5] if kind == "thin" else [0.9, 0.1], 30)
            tally = ba.Tally.from_counts(rng.binomial(visitors, 0.03 * levels), visitors)
        results.append(ba.analyze(tally, split="90/10" if kind == "lopsided" else None))
    assert at_most(np.mean([not own.checks["periods_agree"].passed for own in results]), 0.05, runs)
    assert at_most(np.mean([own.verdict.later_lift is not None for own in results]), 0.01, runs)


def test_an_early_winner_that_later_loses_is_said_to_have_changed():
    verdict = ba.analyze(randomized_days([0.5] * 2 + [-0.3] * 12), sequential=True).verdict
    assert (verdict.winner, verdict.recommended, verdict.lift_interval) == ("treatment", None, None)
    assert verdict.text.startswith("treatment won on conversions early, but no longer leads")
    assert "reverses" in verdict.text and "range" not in verdict.text


def test_the_chart_has_each_days_own_lift():
    frame = randomized_days([0.5] * 3 + [0] * 4)
    rates = (frame["conversions"] / frame["visitors"]).to_numpy().reshape(-1, 2)
    result = ba.analyze(frame)
    _, band, line, overall = (own.data.values for own in ba.charts.lift_over_time(result).layer)
    assert [point["lift"] for point in line] == pytest.approx(rates[:, 1] / rates[:, 0] - 1)
    last_day = ba.analyze(frame.tail(2)).arms[1].lift_interval
    assert (band[-1]["low"], band[-1]["high"]) == pytest.approx(last_day, abs=0.01)
    assert overall == [{"lift": result.arms[1].lift}]
    with pytest.raises(ba.InputError, match="not two periods"):
        ba.charts.lift_over_time(ba.analyze(frame, time="none"))


@pytest.mark.parametrize("sequential", [False, True])
def test_running_totals_with_late_conversions_and_a_correction_get_their_last_totals_verdict(
    sequential,
):
    visitors = np.minimum(np.arange(1, 13), 6)[:, None] * 100_000 + np.arange(12)[:, None] * [3, 9]
    visitors[3, 1] -= 3000
    means = np.linspace(0.1, 0.4, 12)[:, None] * [1, 0.985]
    frame = by_day(visitors, means).rename({"conversions": "mean"})
    frame = frame.with_columns(variance=pl.col("mean") * (1 - pl.col("mean")))
    whole = ba.analyze(frame, cumulative=True, sequential=sequential).verdict
    last = ba.analyze(frame.tail(2), sequential=sequential).verdict
    assert whole.winner == last.winner == "control"
    assert whole.lift_interval == pytest.approx(last.lift_interval)


def test_a_fade_is_seen_in_a_row_for_each_arm_and_day():
    rng = np.random.default_rng(0)
    lifts = np.column_stack([np.zeros(90), np.repeat([0.3, 0], 45)])
    buyers = rng.poisson(100 * rng.lognormal(0, 0.3, (90, 1)) * (1 + lifts))
    frame = by_day(buyers, buyers).select("date", "variant", buyers="conversions")
    result = ba.analyze(frame, value="buyers")
    assert (result.noise, result.verdict.later_lift) == (1, pytest.approx(0, abs=0.08))


def test_variants_that_all_fade_are_not_offered_for_shipping():
    frame = randomized_days([0.6] * 5 + [-0.05] * 9)
    twin = frame.filter(variant="treatment").with_columns(variant=pl.lit("twin"))
    verdict = ba.analyze(pl.concat([frame, twin])).verdict
    assert verdict.status == "shortlist" and verdict.later_lift < 0
    assert "Do not count on a gain" in verdict.text and "ship" not in verdict.text
