import numpy as np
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
