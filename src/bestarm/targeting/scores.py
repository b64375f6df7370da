"""What each arm is worth to each person of a randomized test, by the doubly robust formula."""

from collections.abc import Sequence

import numpy as np

from bestarm.core.arrays import Flags, Floats, divide
from bestarm.reading.people import People
from bestarm.targeting.splits import Binned

_ROUNDS = 2


def shares_of(people: People, arms: int, split_moved: bool) -> Floats:
    """Give each person's chance of each arm: the arm's share of their period, if the split moved."""
    period = people.period if split_moved else np.zeros_like(people.period)
    counts = np.bincount(period * arms + people.arm, minlength=(period.max() + 1) * arms)
    counts = counts.reshape(-1, arms)
    return divide(counts, counts.sum(axis=1, keepdims=True))[period]


def scores_of(
    people: People, features: Sequence[Binned], shares: Floats, fitted_on: Flags
) -> Floats:
    """Give a row for each arm. The model only takes out noise: a wrong one would bias nothing."""
    arms, outcome = shares.shape[1], people.outcome
    own_arm = people.arm[fitted_on]
    levels = divide(
        np.bincount(own_arm, outcome[fitted_on], arms), np.bincount(own_arm, minlength=arms)
    )
    expected = _additive_fit(outcome - levels[people.arm], features, fitted_on)
    rows = np.arange(len(outcome))
    scores: Floats = levels[:, None] + expected
    scores[people.arm, rows] += (outcome - scores[people.arm, rows]) / shares[rows, people.arm]
    return scores


def _additive_fit(values: Floats, features: Sequence[Binned], fitted_on: Flags) -> Floats:
    """Add up each feature's means by bin, shrunk by how much of their spread is chance."""
    left, fit = values[fitted_on], np.zeros(len(values))
    for feature in [*features] * _ROUNDS:
        bins, size = feature.bins[fitted_on], feature.meets.shape[1]
        counts = np.bincount(bins, minlength=size)
        means = divide(np.bincount(bins, left, size), counts)
        by_chance = (np.count_nonzero(counts) - 1) * left.var()
        means *= max(1 - float(divide(by_chance, counts @ means**2)), 0)
        left -= means[bins]
        fit += means[feature.bins]
    return fit
