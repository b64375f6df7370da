import numpy as np
import pytest
import scipy.stats
from hypothesis import assume, given
from hypothesis import strategies as st
from twins import exact_fisher

from bestarm.stats import fisher_exact
from bestarm.stats.exact import two_by_k


def tables(rows, columns, most):
    shapes = st.tuples(st.integers(*rows), st.integers(*columns))
    return shapes.flatmap(
        lambda shape: st.lists(
            st.lists(st.integers(0, most), min_size=shape[1], max_size=shape[1]),
            min_size=shape[0],
            max_size=shape[0],
        )
    )


def test_three_headlines():
    table = [[14, 8, 12], [986, 992, 988]]
    result = fisher_exact(table)
    assert (result.pvalue, result.method) == (
        pytest.approx(exact_fisher(table), rel=1e-10),
        "exact",
    )


@given(tables((2, 2), (2, 5), 7))
def test_two_rows_match_enumeration(table):
    assert fisher_exact(table).pvalue == pytest.approx(exact_fisher(table), rel=1e-8)


@given(tables((2, 2), (3, 5), 9))
def test_every_route_agrees_with_enumeration(table):
    counts = np.array(table, dtype=float)
    assume(counts.sum(axis=0).all() and counts.sum(axis=1).all())
    problem, exact = two_by_k.pose(counts), exact_fisher(table)
    assume(problem.line > 0)
    assert two_by_k.join_small(problem) == pytest.approx(exact, rel=1e-8)
    assert two_by_k.join_large(problem, np.zeros(3)) == pytest.approx(exact, rel=1e-8)
    _, low, high = two_by_k.bracket(problem, 1e6)
    assert low <= exact <= high


@pytest.mark.parametrize(
    "table",
    [[[60, 2, 30], [1, 70, 30]], [[25, 0, 25, 1], [0, 25, 0, 24]], [[200, 0, 3], [0, 200, 9]]],
)
def test_tiny_pvalues_keep_their_digits(table):
    problem, exact = two_by_k.pose(np.array(table, dtype=float)), exact_fisher(table)
    assert exact < 1e-20
    assert two_by_k.join_small(problem) == pytest.approx(exact, rel=1e-7, abs=0)
    assert two_by_k.join_large(problem, np.zeros(3)) == pytest.approx(exact, rel=1e-7, abs=0)
    estimate, low, high = two_by_k.bracket(problem, 1e8)
    assert 0 < low <= exact <= high < 2 * exact
    assert estimate == pytest.approx(exact, rel=0.05, abs=0)


@given(tables((2, 2), (2, 2), 3000), st.sampled_from(["two-sided", "less", "greater"]))
def test_two_by_two_matches_scipy(table, alternative):
    expected = scipy.stats.fisher_exact(table, alternative).pvalue
    assert fisher_exact(table, alternative).pvalue == pytest.approx(expected, rel=1e-6, abs=1e-300)


def test_counts_in_the_billions():
    """A small group against a vast one is a binomial test."""
    table = [[2, 98], [2_000_000_000, 6_000_000_000]]
    expected = scipy.stats.binomtest(2, 100, 0.25).pvalue
    assert fisher_exact(table).pvalue == pytest.approx(expected, rel=1e-5, abs=0)


@pytest.mark.parametrize(
    ("arms", "method"), [(6, "exact"), (8, "exact"), (14, "bounded"), (200, "simulated")]
)
def test_wide_tables_answer_and_say_how(arms, method):
    clicks = np.random.default_rng(1).binomial(10_000, 0.02, arms)
    table = [clicks, 10_000 - clicks]
    result = fisher_exact(table)
    assert result.method == method
    assert result.pvalue == pytest.approx(scipy.stats.chi2_contingency(table).pvalue, abs=0.03)


@given(tables((3, 4), (3, 4), 2) | tables((3, 3), (3, 5), 2) | tables((3, 3), (3, 3), 8))
def test_larger_tables_match_enumeration(table):
    result = fisher_exact(table)
    assert (result.pvalue, result.method) == (pytest.approx(exact_fisher(table), rel=1e-8), "exact")


@pytest.mark.parametrize(
    "table",
    [
        [[20, 1, 0], [0, 18, 2], [1, 0, 15]],
        [[6, 0, 0, 0], [0, 6, 0, 0], [0, 0, 5, 1], [0, 0, 0, 6]],
    ],
)
def test_tiny_pvalues_of_larger_tables(table):
    assert fisher_exact(table).pvalue == pytest.approx(exact_fisher(table), rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("shape", "total"), [((3, 3), 500), ((3, 5), 200), ((5, 5), 50), ((3, 8), 60), ((2, 4), 3000)]
)
@pytest.mark.parametrize("draws", [20_000, 400_000])
def test_simulation_agrees_with_the_exact_value(shape, total, draws):
    rng = np.random.default_rng(total)
    table = rng.multinomial(
        total, np.outer(*(rng.dirichlet([9] * n) for n in shape)).ravel()
    ).reshape(shape)
    exact, simulated = fisher_exact(table, method="exact"), fisher_exact(table, n_resamples=draws)
    assert abs(simulated.pvalue - exact.pvalue) < 4 * simulated.standard_error


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize(
    "table",
    [
        [[3, 9], [7, 4]],
        [[18, 82], [2 * 10**9, 6 * 10**9]],
        [[10**9, 10**9 + 50_000], [10**9, 10**9]],
    ],
)
def test_simulation_of_two_by_two_at_any_size(table, alternative):
    simulated = fisher_exact(table, alternative, method="simulated")
    assert (
        abs(simulated.pvalue - fisher_exact(table, alternative).pvalue)
        < 4 * simulated.standard_error
    )


def test_vast_tables_answer_the_same_on_every_call():
    table = np.random.default_rng(0).multinomial(10_000, [0.01] * 100).reshape(10, 10)
    result = fisher_exact(table)
    assert (result.method, result.pvalue) == ("simulated", fisher_exact(table, workers=1).pvalue)
    assert result.pvalue == pytest.approx(scipy.stats.chi2_contingency(table).pvalue, abs=0.03)
    strong = fisher_exact(table + 170 * np.eye(10))
    assert (
        strong.method == "bounded"
        and strong.bounds[0] <= strong.pvalue <= strong.bounds[1] < 1e-100
    )


@given(tables((2, 2), (2, 2), 200), st.sampled_from(["two-sided", "less", "greater"]))
def test_the_odds_ratio_matches_scipy(table, alternative):
    ours, theirs = fisher_exact(table, alternative), scipy.stats.contingency.odds_ratio(table)
    assert ours.odds_ratio == (
        None if np.isnan(theirs.statistic) else pytest.approx(theirs.statistic, rel=1e-6)
    )
    assert ours.odds_ratio_interval == pytest.approx(
        tuple(theirs.confidence_interval(alternative=alternative)), rel=1e-6
    )
