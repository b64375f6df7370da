import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.oneway import anova_oneway

from bestarm.core.moments import Moments
from bestarm.stats import chi_square
from bestarm.stats.classical import intervals, means, pairwise

arm = st.tuples(st.integers(1, 5000), st.integers(1, 10**6))


def summaries(groups):
    return [
        np.array([f(g) for g in groups], dtype=float)
        for f in (len, np.mean, lambda g: g.var() * len(g))
    ]


@given(st.lists(arm, min_size=2, max_size=6), st.booleans())
def test_chi_square_matches_scipy(table, correction):
    ours, theirs = chi_square(table, correction), scipy.stats.chi2_contingency(table, correction)
    assert ours.statistic == pytest.approx(theirs.statistic, abs=1e-9)


def test_welch_tests_match_their_peers():
    rng = np.random.default_rng(0)
    groups = [rng.normal(mean, sd, n) for mean, sd, n in [(0, 1, 9), (1, 3, 30), (0.2, 0.5, 14)]]
    welch = scipy.stats.ttest_ind(*groups[:2], equal_var=False)
    assert means.welch(*summaries(groups[:2])).pvalue == pytest.approx(welch.pvalue)
    assert means.welch_anova(*summaries(groups)).pvalue == pytest.approx(
        anova_oneway(groups).pvalue
    )


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_matches_statsmodels(pvalues):
    assert pairwise.holm(np.array(pvalues)) == pytest.approx(
        multipletests(pvalues, method="holm")[1]
    )


@given(arm, arm)
def test_the_lift_interval_ends_where_the_score_test_rejects(i, j):
    (s_i, n_i), (s_j, n_j) = (i[0], sum(i)), (j[0], sum(j))
    estimate = intervals.rate_lift(s_i, n_i, s_j, n_j, scipy.stats.norm.isf(0.025))
    for ratio in (estimate.low + 1, estimate.high + 1):
        a, b, c = (n_i + n_j) * ratio, -(n_i * ratio + s_i + n_j + s_j * ratio), s_i + s_j
        p_j = 2 * c / (-b + np.sqrt(b * b - 4 * a * c))
        cells = [(s_i, n_i, ratio * p_j), (s_j, n_j, p_j)]
        statistic = sum((s - n * p) ** 2 / (n * p * (1 - p)) for s, n, p in cells)
        assert statistic == pytest.approx(scipy.stats.chi2.ppf(0.95, 1), rel=1e-3)


@pytest.mark.parametrize(
    "counts", [(0, 10, 0, 10), (10, 10, 10, 10), (10, 10, 3, 10), (0, 9, 9, 9), (1, 1, 0, 1)]
)
def test_the_lift_interval_survives_rates_of_zero_and_one(counts):
    value, low, high = intervals.rate_lift(*counts, 1.96)
    assert -1 <= low < high
    assert np.isnan(value) or low <= value <= high


def test_the_lift_interval_does_not_jump_where_the_pooled_error_takes_over():
    def lift(visitors):
        pair = Moments(visitors, 13 * visitors, 9e4), Moments(1000.0, 1e4, 2e4)
        return intervals.mean_lift(*pair, intervals.mean_difference(*pair, 0.05))

    below, above = lift(1000 - 1e-6), lift(1000 + 1e-6)
    assert below == pytest.approx(above, rel=1e-6)


def test_small_or_lopsided_pairs_use_fisher():
    pvalues = pairwise.rate_pvalues(np.array([9.0, 20, 300]), np.array([500.0, 500, 5000]))
    for (i, j), table in {(1, 0): [[20, 480], [9, 491]], (2, 1): [[300, 4700], [20, 480]]}.items():
        assert pvalues[i, j] == pytest.approx(scipy.stats.fisher_exact(table, "greater").pvalue)
