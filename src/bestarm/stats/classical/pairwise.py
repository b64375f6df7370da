"""One-sided p-values, for every ordered pair of arms, that arm i's mean is above arm j's."""

from typing import Any

import numpy as np
from scipy.special import ndtr, stdtr

from bestarm.core.arrays import Flags, Floats, divide, pairs
from bestarm.core.moments import Moments
from bestarm.stats.classical.means import cautious_error
from bestarm.stats.exact.hypergeometric import tails

FEW = 10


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
    pvalues: Floats = ndtr(-pooled_z(s_i, n_i, s_j, n_j))
    np.fill_diagonal(pvalues, 1)
    s = [round(count) for count in conversions.tolist()]  # some may be credited in part
    misses = [seen - count for seen, count in zip(visitors.tolist(), s, strict=True)]
    for i, j in zip(*needs_exact(s_i, n_i, s_j, n_j).nonzero(), strict=True):
        if i < j:
            pvalues[j, i], pvalues[i, j] = tails(s[i], s[j], misses[i], misses[j])
    return pvalues


def moved_rate_pvalues(conversions: Floats, visitors: Floats) -> Floats:
    """Combine each period's z with weights that do not depend on the allocation."""
    arms = visitors.shape[1]
    weighted, weight = np.zeros((2, arms, arms))
    for s, n, joined in zip(conversions, visitors, visitors.cumsum(axis=0) > 0, strict=True):
        (s_i, s_j), (n_i, n_j) = pairs(s), pairs(n)
        weighted += np.sqrt(n.sum()) * pooled_z(s_i, n_i, s_j, n_j)
        weight += n.sum() * np.outer(joined, joined)
    return np.where(weighted == 0, 1, ndtr(-divide(weighted, np.sqrt(weight))))


def value_pvalues(arms: Moments) -> Floats:
    pvalues = value_pvalues_against(arms.at(np.s_[:, None]), arms.at(np.s_[None, :]))
    np.fill_diagonal(pvalues, 1)
    return pvalues


def value_pvalues_against(i: Moments, j: Moments) -> Floats:
    error, dof = cautious_error(i.visitors, i.squares, j.visitors, j.squares)
    return np.where(error == 0, 1, stdtr(dof, divide(j.mean - i.mean, error)))


def holm(pvalues: Floats) -> Floats:
    """Adjust p-values for their number, by Holm's step-down method."""
    if pvalues.size == 1:
        return np.minimum(pvalues, 1)
    order = pvalues.argsort()
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(pvalues.size, 0, -1))
    return np.minimum(adjusted, 1)
