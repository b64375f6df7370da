"""Means of units that were randomized in clusters."""

from typing import NamedTuple

import numpy as np

from bestarm.core.arrays import Floats, Ints, divide
from bestarm.core.moments import Moments


class Pairing(NamedTuple):
    """What sharing clusters does to a difference of two arms, as shares of what it would have."""

    variance: float
    dof: float


class Jackknife:
    """The arguments have an entry for each cluster's part in an arm.

    `sizes` is its part in the mean's denominator.
    """

    def __init__(self, units: Floats, totals: Floats, sizes: Floats, arm: Ints, arms: int) -> None:
        self._arm, self._arms = arm, arms
        clusters, all_units = self._by_arm(np.sign(sizes)), self._by_arm(units)
        self._mean = divide(self._by_arm(totals), all_units)
        self._share = divide(sizes, self._by_arm(sizes)[arm])
        moved = divide(units * self._mean[arm] - totals, all_units[arm] * (1 - self._share))
        moved = moved - divide(self._by_arm(moved), clusters)[arm] * np.sign(sizes)
        # An arm's variance is the sum of the squares of these.
        self._deviation = moved * np.sqrt(divide(np.maximum(clusters - 1, 0), clusters))[arm]

    def as_independent(self) -> Moments:
        """Give each arm the independent values that would have its mean, error and degrees of freedom.

        Their count is (Σ size)² / Σ size².
        """
        count = divide(1.0, self._by_arm(self._share**2))
        variance = self._by_arm(self._deviation**2)
        return Moments(count, count * self._mean, variance * count * (count - 1))

    def pairing(self, cluster: Ints) -> Pairing:
        """Leave each `cluster` out of all its arms at once. Each share is the least favourable pair's."""
        _, row = np.unique(cluster, return_inverse=True)
        deviations, shares = np.zeros((2, self._arms, row.max() + 1))
        deviations[self._arm, row], shares[self._arm, row] = self._deviation, self._share
        covariance = deviations @ deviations.T
        i, j = np.triu_indices(self._arms, 1)
        apart = covariance[i, i] + covariance[j, j]
        overlap = max(np.minimum(shares[a], shares[b]).sum() for a, b in zip(i, j, strict=True))
        return Pairing(float((1 - divide(2 * covariance[i, j], apart)).max()), 1 / (1 + overlap))

    def _by_arm(self, values: Floats) -> Floats:
        return np.bincount(self._arm, values, self._arms).astype(np.float64)
