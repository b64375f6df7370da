"""The statistics for periods and clusters, against their definitions and against peers."""

import numpy as np
import pytest
import scipy.integrate
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.meta_analysis import combine_effects
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint
from twins import at_most

from bestarm.core.moments import Moments
from bestarm.stats.classical import intervals, periods, stratified
from bestarm.stats.classical.yardsticks import AnyLook
from bestarm.stats.sequential.intervals import Watch, rate_lift

CONVERSIONS = np.array([[62.0, 45], [110, 8], [21, 40], [70, 90]])
VISITORS = np.array([[1000.0, 1000], [1800, 200], [500, 1500], [900, 900]])
ARMS = [Moments(n, s, s * (1 - s / n)) for s, n in zip(CONVERSIONS.T, VISITORS.T, strict=True)]


@pytest.mark.parametrize(("t", "dof"), [(2.5, 10), (4.0, 58), (3.3, 80)])
def test_the_p_value_for_any_look_is_one_over_the_bayes_factor(t, dof):
    """The standardized effect has a standard normal prior; two equal arms have dof + 2 units."""

    def density(effect):
        return scipy.stats.nct.pdf(t, dof, effect * np.sqrt((dof + 2) / 4)) * scipy.stats.norm.pdf(
            effect
        )

    marginal, _ = scipy.integrate.quad(density, -0.5, 4, points=[0, 0.5, 1])
    factor = marginal / scipy.stats.t.pdf(t, dof)
    assert 2 * AnyLook().pvalue(t, dof) == pytest.approx(1 / factor, rel=1e-2)
    assert AnyLook().critical(2 * float(AnyLook().pvalue(t, dof)), dof) == pytest.approx(t)


def test_a_t_test_after_every_pair_of_clusters_keeps_its_level():
    rng, runs, n = np.random.default_rng(0), 2000, np.arange(2, 401)
    values = rng.normal(size=(2, runs, 400))
    means = values.cumsum(axis=-1)[..., 1:] / n
    squares = (values**2).cumsum(axis=-1)[..., 1:] - n * means**2
    t = np.abs(means[0] - means[1]) / np.sqrt(squares.sum(axis=0) / (n - 1) / n)
    ever = np.mean((AnyLook().pvalue(t, 2 * n - 2) < 0.025).any(axis=1))
    assert at_most(ever, 0.05, runs) and ever > 0.02


def test_the_periods_q_is_cochrans():
    columns = (arm.at(np.s_[:, None]) for arm in ARMS)
    lifts = periods.lifts_by_span(*columns, np.arange(4), event_share=0.05)
    theirs = combine_effects(lifts.lift[:, 0], 1 / lifts.precision[:, 0])
    assert periods.disagreement(lifts).pvalue[0] == pytest.approx(theirs.test_homogeneity().pvalue)


def test_the_sequential_lift_is_mantel_and_haenszels():
    tables = np.stack([CONVERSIONS.T, (VISITORS - CONVERSIONS).T], axis=1)
    estimate = rate_lift(*ARMS, Watch(np.ones(4, dtype=bool), 0.05))
    assert estimate.value + 1 == pytest.approx(StratifiedTable(tables).riskratio_pooled)


@given(st.integers(1, 200), st.integers(1, 200), st.integers(201, 5000), st.integers(201, 5000))
def test_within_one_period_the_range_is_koopmans(s_i, s_j, n_i, n_j):
    z = scipy.stats.norm.isf(0.025)
    counts = np.array([[s_i, s_j]], dtype=float), np.array([[n_i, n_j]], dtype=float)
    found = stratified.rate_lift(*counts, 0, 1, z)
    assert found == pytest.approx(intervals.rate_lift(s_i, n_i, s_j, n_j, z), rel=1e-6, abs=1e-6)
    theirs = confint_proportions_2indep(s_i, n_i, s_j, n_j, "score", "ratio", correction=False)
    assert (found.low + 1, found.high + 1) == pytest.approx(theirs, rel=1e-4)


@given(st.integers(1, 50), st.integers(1, 50), st.integers(1, 50), st.integers(1, 50))
def test_a_tables_own_odds_ratio_gives_its_own_lift(a, b, c, d):
    lift = intervals.lift_of_odds(a * d / (b * c), a, a + c, b, b + d)
    assert lift == pytest.approx(a / (a + c) / (b / (b + d)) - 1, abs=1e-9)


@given(st.integers(0, 300), st.integers(1, 300))
def test_a_rates_range_is_wilsons(conversions, misses):
    found = intervals.wilson(conversions, conversions + misses, scipy.stats.norm.isf(0.025))
    theirs = proportion_confint(conversions, conversions + misses, method="wilson")
    assert found == pytest.approx(theirs, abs=1e-12)
