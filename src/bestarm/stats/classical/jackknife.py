"""Means of units that were randomized in clusters."""

import numpy as np

from bestarm.core.arrays import Floats, Ints, divide
from bestarm.core.moments import Moments


def as_independent(units: Floats, totals: Floats, sizes: Floats, arm: Ints, arms: int) -> Moments:
    """Give each arm the independent values that would have its mean, error and degrees of freedom.

    The arguments have an entry for each cluster; `sizes` is its part in the mean's denominator.
    The variance is the jackknife's, and the count is (Σ size)² / Σ size².
    """

    def by_arm(values: Floats) -> Floats:
        return np.bincount(arm, values, arms).astype(np.float64)

    clusters, all_units, all_sizes = by_arm(np.sign(sizes)), by_arm(units), by_arm(sizes)
    mean = divide(by_arm(totals), all_units)
    share = divide(sizes, all_sizes[arm])
    moved_without = divide(units * mean[arm] - totals, all_units[arm] * (1 - share))
    squares = by_arm(moved_without**2) - divide(by_arm(moved_without) ** 2, clusters)
    variance = np.maximum(squares, 0) * divide(clusters - 1, clusters)
    count = divide(1.0, by_arm(share**2))
    return Moments(count, count * mean, variance * count * (count - 1))
