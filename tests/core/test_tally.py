import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twins import tally_of_values

import bestarm as ba

samples = st.lists(st.floats(-1e3, 1e3), max_size=8).map(np.array)


@given(samples, samples, samples)
def test_tallies_add_like_their_visitors(a, b, c):
    added = tally_of_values([[a, c]], arms=["A", "C"]) + tally_of_values([[b]], arms=["A"])
    whole = tally_of_values([[np.concatenate([a, b]), c]], arms=["A", "C"])
    for part in ("visitors", "total", "squares"):
        assert getattr(added, part) == pytest.approx(getattr(whole, part), abs=1e-6)


def test_pooling_keeps_the_spread_of_large_values():
    values = 1e9 + np.random.default_rng(0).normal(size=(50, 2, 200))
    expected = (values - 1e9).transpose(1, 0, 2).reshape(2, -1).var(axis=1) * 10_000
    assert tally_of_values(values).pooled.squares[0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("conversions", "visitors", "cause"),
    [
        ([10, 1], [8, 5], "Arm A has more conversions"),
        ([1, -1], [8, 5], "Arm B .* negative"),
        ([1, 1.5], [8, 5], "whole"),
        ([1, None], [8, 5], "missing"),
        ([1, 1], [8], "one shape"),
        ([1, 1], [8, 1e20], "limit"),
        ([0] * 501, [1] * 501, "limit is 500"),
    ],
)
def test_bad_counts_are_named(conversions, visitors, cause):
    with pytest.raises(ba.InputError, match=cause):
        ba.Tally.from_counts(conversions, visitors)


def test_tallies_of_different_columns_do_not_add():
    frame = pl.DataFrame({"arm": list("AABB"), "orders": [0, 1, 1, 1], "revenue": [0.0, 5.5, 2, 9]})
    orders, revenue = ba.analyze(frame, conversions="orders"), ba.analyze(frame, value="revenue")
    typed = ba.Tally.from_counts([1, 1], [5, 5])
    for other in (orders.tally, typed):
        with pytest.raises(ba.InputError, match="measures revenue and the other"):
            revenue.tally + other
    assert (typed + orders.tally).columns == ("orders",)
    assert (typed + orders.tally).total.tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        (["2025-02-01", "2025-02-02"], ["2025-01-30", "2025-01-31"]),
        (["Day 10", "Day 11"], ["Day 8", "Day 9"]),
    ],
)
def test_a_sum_has_its_periods_in_order(later, earlier):
    def tally(days, conversions):
        rows = [(day, arm, 100, conversions) for day in days for arm in "AB"]
        return ba.analyze(
            pl.DataFrame(rows, ["day", "arm", "visitors", "orders"], orient="row")
        ).tally

    both = tally(later, 7) + tally(earlier, 3)
    assert both.periods == (*earlier, *later)
    assert both.total[:, 0].tolist() == [3, 3, 7, 7]
