"""One-sided p-values, for every ordered pair of arms, that arm i's mean is above arm j's."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from bestarm.core.arrays import Flags, Floats, divide, pairs
from bestarm.core.moments import Moments
from bestarm.stats.classical.means import USUAL, MeansTest, credited
from bestarm.stats.exact.hypergeometric import tails

FEW = 10
_MOST_EXPECTED = 1e7  # in the smallest cell of an exact test


def pooled_z(s_i: Any, n_i: Any, s_j: Any, n_j: Any) -> Floats:
    """Return the pooled z of two rates; 0 where it is undefined."""
    s, n = s_i + s_j, n_i + n_j
    return divide((s_i * n_j - s_j * n_i) * np.sqrt(n), np.sqrt(s * (n - s) * n_i * n_j))


def needs_exact(s_i: Any, n_i: Any, s_j: Any, n_j: Any) -> Flags:
    """Say where the z-test names too many winners: a small count, or a lopsided pair."""
    smallest = np.minimum(np.minimum(s_i, n_i - s_i), np.minimum(s_j, n_j - s_j))
    needed: Flags = (smallest < FEW) | (n_i > 2 * n_j) | (n_j > 2 * n_i)
    return needed


def rate_pvalues(conversions: Floats, visitors: Floats) -> Floats:
    (s_i, s_j), (n_i, n_j) = pairs(conversions), pairs(visitors)
    z = pooled_z(s_i, n_i, s_j, n_j)
    pvalues: Floats = ndtr(-z)
    np.fill_diagonal(pvalues, 1)
    s = [round(count) for count in conversions.tolist()]  # some may be credited in part
    misses = [seen - count for seen, count in zip(visitors.tolist(), s, strict=True)]
    is_small = sum(s) < _MOST_EXPECTED
    for i, j in zip(*needs_exact(s_i, n_i, s_j, n_j).nonzero(), strict=True):
        if i < j and (is_small or is_affordable(np.array([[s[i], s[j]], [misses[i], misses[j]]]))):
            pvalues[j, i], pvalues[i, j] = tails(s[i], s[j], misses[i], misses[j])
    return pvalues


def is_affordable(table: Floats) -> bool:
    """Beyond this, every cell expects so many that an exact test would add nothing."""
    return bool(table.sum(axis=0).min() * table.sum(axis=1).min() < _MOST_EXPECTED * table.sum())


def value_pvalues(
    higher: Moments, lower: Moments, awaited: Any = 0.0, test: MeansTest = USUAL
) -> Floats:
    """Test that `higher` is above `lower`, once that is credited with the `awaited` value."""
    lower = credited(lower, awaited)
    error, dof = test.error(higher.visitors, higher.squares, lower.visitors, lower.squares)
    statistic = divide(higher.mean - lower.mean, error)
    return np.where(error == 0, 1, test.yardstick.pvalue(statistic, dof))


def holm(pvalues: Floats) -> Floats:
    """Adjust p-values for their number, by Holm's step-down method."""
    if pvalues.size == 1:
        return np.minimum(pvalues, 1)
    order = pvalues.argsort()
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(pvalues.size, 0, -1))
    return np.minimum(adjusted, 1)
