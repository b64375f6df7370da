import math
import tracemalloc
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from twins import at_most, revenue, table_weight, tables_with_margins

import bestarm as ba
from bestarm.stats import bootstrap, chi_square, fisher_exact, permutation_test
from bestarm.stats.resampling import random_tables

tenths = st.lists(st.integers(0, 9), min_size=1, max_size=5)


def two_sided(null, observed):
    tails = sum(x <= observed for x in null), sum(x >= observed for x in null)
    return min(2 * min(tails) / len(null), 1)


@given(
    tenths, tenths, st.sampled_from([(0, 0.1), (1000, 0.1), (1e9, 0.1), (0, 1e-12), (-5e12, 7e9)])
)
def test_exhaustive_permutations_keep_ties_at_any_scale(a, b, scale):
    expected = two_sided([sum(part) for part in combinations(a + b, len(a))], sum(a))
    scaled = [[scale[0] + scale[1] * x for x in group] for group in (a, b)]
    for statistic in (None, lambda x, y: x.mean() - y.mean()):
        result = permutation_test(*scaled, statistic=statistic)
        assert (result.pvalue, result.method) == (pytest.approx(expected), "exact")


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=7))
def test_exhaustive_pairs(pairs):
    gaps = [a - b for a, b in pairs]
    null = [np.dot(signs, gaps) for signs in product((1, -1), repeat=len(gaps))]
    a, b = 100 + np.array(pairs).T / 10
    assert permutation_test(a, b, paired=True).pvalue == pytest.approx(two_sided(null, sum(gaps)))


def test_three_groups_match_scipys_f_test_by_permutation():
    groups = [[1.0, 4, 2], [5.0, 6, 4], [9.0, 3]]
    theirs = scipy.stats.permutation_test(
        groups, lambda *g: scipy.stats.f_oneway(*g).statistic, alternative="greater"
    )
    assert permutation_test(*groups).pvalue == pytest.approx(theirs.pvalue)


def make(kind, rng, size):
    return {
        "smooth": rng.normal(size=size),
        "sparse": revenue(rng, size, 0.3),
        "binary": 1.0 * (rng.random(size) < 0.4),
    }[kind]


@pytest.mark.parametrize("kind", ["smooth", "sparse", "binary"])
@pytest.mark.parametrize(
    ("sizes", "paired"), [((160, 241), False), ((90, 300, 45), False), ((400, 400), True)]
)
@pytest.mark.parametrize("name", ["mean", "median"])
def test_fast_routes_draw_what_plain_shuffles_draw(kind, sizes, paired, name):
    rng = np.random.default_rng(0)
    groups = [make(kind, rng, size) for size in sizes]
    fast, plain = (
        permutation_test(*groups, statistic=statistic, paired=paired, n_resamples=3000, rng=seed)
        for seed, statistic in enumerate((name, lambda x: getattr(np, name)(x)))
    )
    assert fast.statistic == pytest.approx(plain.statistic)
    assert (
        scipy.stats.ks_2samp(fast.distribution.round(9), plain.distribution.round(9)).pvalue > 0.001
    )


@pytest.mark.parametrize("kind", ["smooth", "sparse", "binary"])
@pytest.mark.parametrize("name", ["mean", "median"])
@pytest.mark.parametrize("size", [41, 400])
def test_fast_bootstraps_draw_what_plain_ones_draw(kind, name, size):
    rng = np.random.default_rng(0)
    a, b = make(kind, rng, size), make(kind, rng, size + 9)
    fast, plain = (
        bootstrap(a, b, 3000, statistic=s, rng=1) for s in (name, lambda x: getattr(np, name)(x))
    )
    assert (
        scipy.stats.ks_2samp(fast.distribution.round(9), plain.distribution.round(9)).pvalue > 0.001
    )


@pytest.mark.parametrize("method", ["bca", "percentile"])
@pytest.mark.parametrize("statistic", [np.mean, np.median, np.std])
def test_intervals_match_scipy(method, statistic):
    a, b = np.random.default_rng(0).lognormal(size=(2, 60))
    ours = bootstrap(a, b, 30_000, statistic=statistic, method=method, rng=0)
    theirs = scipy.stats.bootstrap(
        (a, b),
        lambda a, b, axis: statistic(a, axis) - statistic(b, axis),
        n_resamples=30_000,
        method=method,
        rng=0,
    )
    assert (ours.low, ours.high) == pytest.approx(
        tuple(theirs.confidence_interval), abs=0.15 * ours.standard_error
    )


def test_levels_and_coverage_hold():
    rng, runs = np.random.default_rng(0), 1000
    rejected, missed = np.zeros(3), 0
    for _ in range(runs):
        table = rng.multinomial(25, np.outer([0.5, 0.4, 0.1], [0.6, 0.3, 0.1]).ravel()).reshape(
            3, 3
        )
        results = (
            permutation_test(
                revenue(rng, 60, 0.3), revenue(rng, 20, 0.3), n_resamples=199, rng=rng
            ),
            chi_square(table, n_resamples=199, rng=rng),
            fisher_exact(table, n_resamples=199, rng=rng),
        )
        rejected += [result.pvalue <= 0.05 for result in results]
        interval = bootstrap(rng.exponential(size=150), n_resamples=999, rng=rng)
        missed += not interval.low <= 1 <= interval.high
    assert all(at_most(count / runs, 0.05, runs) and count > 15 for count in rejected)
    assert at_most(missed / runs, 0.05, runs) and missed > 25


def test_a_sampled_pvalue_is_never_zero():
    assert permutation_test(np.arange(50), np.arange(50) + 1000, alternative="less").pvalue == 1e-4


def test_labels_are_matched_and_totals_are_no_data():
    assert chi_square(
        pd.Series({"b": 80, "a": 20}), expected={"a": 0.2, "b": 0.8}
    ).pvalue == pytest.approx(1)
    assert ba.stats.posterior(
        {"a": 9, "b": 49}, pd.Series({"b": 998, "a": 98})
    ).mean == pytest.approx([0.1, 0.05])
    before = pd.Series({"x": 1.0, "y": 5, "z": 9})
    assert bootstrap(before + 1, before[::-1], paired=True).high == 1
    arm, converted = np.repeat(["A", "B"], 100), np.arange(200) % 100 < np.repeat([30, 50], 100)
    assert (
        chi_square(pd.crosstab(arm, converted, margins=True)).pvalue
        == chi_square([[70, 30], [50, 50]]).pvalue
    )
    with pytest.raises(ba.InputError, match="count twice"):
        chi_square(pd.DataFrame({"conversions": [30, 50], "visitors": [100, 100]}))


def test_an_interval_claims_a_difference_only_where_it_can():
    assert "So they differ" in " ".join(str(bootstrap([5, 6, 7], [1, 2, 3], rng=0)).split())
    for result in (
        bootstrap([0] * 100, [0] * 97 + [1] * 3),
        bootstrap([1, 2], [1, 2], statistic=lambda a, b: a.mean() / b.mean()),
    ):
        assert "differ" not in str(result)


def test_data_without_spread():
    assert permutation_test([2] * 40, [2] * 40).pvalue == 1
    result = bootstrap([5.0] * 8, [3.5] * 6)
    assert (result.low, result.high) == (1.5, 1.5)
    assert chi_square([[0, 0], [120, 135]]).pvalue == fisher_exact([[0, 0], [120, 135]]).pvalue == 1


def test_workers_change_nothing_and_memory_stays_small():
    a, b = np.random.default_rng(0).normal(size=(2, 20_000))
    for run in (permutation_test, bootstrap):
        one = run(a, b, n_resamples=2000, rng=5, workers=1)
        tracemalloc.start()
        two = run(a, b, n_resamples=2000, rng=5, workers=2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (one.distribution == two.distribution).all()
        assert peak < 20 * a.nbytes + 2**22


@pytest.mark.parametrize(
    ("good", "bad", "sample"),
    [(3, 9, 7), (34, 2966, 1000), (4000, 76_000, 10_000), (5, 0, 2), (0, 7, 7)],
)
@pytest.mark.parametrize("route", ["kernel", "rejection"])
def test_hypergeometric_draws(good, bad, sample, route):
    arguments = (
        *np.full((300_000, 3), (good, bad, sample), float).T.copy(),
        np.random.default_rng(0),
    )
    table = random_tables.log_factorials(good + bad)
    draws = (
        random_tables._by_kernel(table, *arguments)
        if route == "kernel"
        else random_tables._by_rejection(*arguments)
    )
    values, counts = np.unique(draws, return_counts=True)
    assert (
        np.abs(
            counts.cumsum() / draws.size
            - scipy.stats.hypergeom(good + bad, good, sample).cdf(values)
        ).max()
        < 0.0035
    )


def exact_chi_square(table):
    rows, columns = (
        [sum(row) for row in table],
        [sum(column) for column in zip(*table, strict=True)],
    )

    def size(other):
        return sum(
            Fraction(x * x, r * c)
            for row, r in zip(other, rows, strict=True)
            for x, c in zip(row, columns, strict=True)
        )

    tables = list(tables_with_margins(rows, columns))
    return float(
        sum(table_weight(t) for t in tables if size(t) >= size(table))
        / sum(map(table_weight, tables))
    )


@pytest.mark.parametrize(
    ("table", "method"),
    [([[1, 2], [30, 3]], "exact"), ([[1, 0, 10], [2, 1, 1], [1, 0, 0]], "simulated")],
)
def test_small_expected_counts_get_a_pvalue_that_holds(table, method):
    result = chi_square(table)
    assert result.method == method and "too small" in " ".join(str(result).split())
    assert result.pvalue == pytest.approx(
        exact_chi_square(table), abs=4 * (result.standard_error or 1e-10)
    )


def test_chi_square_details_and_labels():
    frame = pd.DataFrame([[14, 8, 12], [986, 992, 988]], ["click", "none"], list("ABC"))
    result = chi_square(frame)
    assert (result.rows, result.columns, result.dof) == (("click", "none"), ("A", "B", "C"), 2)
    assert result.expected == pytest.approx(scipy.stats.contingency.expected_freq(frame))
    assert result.residuals[0] == pytest.approx(
        (np.array([14, 8, 12]) - 34 / 3) / math.sqrt(34 / 3)
    )
    assert result.effect_size == pytest.approx(scipy.stats.contingency.association(frame))
    assert chi_square(pl.from_pandas(frame.reset_index())).rows == ("click", "none")
    assert chi_square([30, 50, 20], expected=[1, 2, 1]).pvalue == pytest.approx(math.exp(-1))
    assert permutation_test(pl.Series("old", [1, 2]), pd.Series([3, 4], name="new")).groups == (
        "old",
        "new",
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: chi_square([[1, 2], [3]]), "different lengths"),
        (lambda: fisher_exact([[1, 2], [3, -4]]), "row 2, column 2.*negative"),
        (lambda: chi_square([[1, 2.5], [3, 4]]), "whole counts"),
        (lambda: fisher_exact([[1, 2, 3], [3, 4, 5]], "less"), "2×2"),
        (lambda: permutation_test([1, math.nan], [2]), "Group A has nan"),
        (lambda: permutation_test([1, 2], []), "Group B is empty"),
        (lambda: permutation_test([1, 2], [3], paired=True), "same length"),
        (lambda: bootstrap(["a"]), "non-number"),
        (lambda: bootstrap([1, 2], n_resamples=0), "n_resamples"),
        (lambda: bootstrap([1, 2], statistic=lambda x: x), "one number"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ba.InputError, match=cause):
        call()
