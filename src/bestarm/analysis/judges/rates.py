"""Rates at one look: over all periods together, or within each."""

import math
from functools import cached_property

import numpy as np

from bestarm.analysis.judges.judge import Gap
from bestarm.core.arrays import Floats, pairs
from bestarm.core.tally import Tally
from bestarm.stats.classical import intervals, pairwise, stratified
from bestarm.stats.classical.intervals import UNKNOWN, Estimate
from bestarm.stats.classical.yardsticks import PLAIN, OneLook
from bestarm.stats.exact.odds_ratio import odds_ratio


class PooledRates:
    def __init__(self, tally: Tally, noise: OneLook) -> None:
        self._tally, self._noise = tally, noise
        self._counts = list(zip(tally.arm_total.tolist(), tally.arm_visitors.tolist(), strict=True))

    @cached_property
    def above(self) -> Floats:
        conversions, visitors = self._tally.arm_total, self._tally.arm_visitors
        pvalues = pairwise.rate_pvalues(conversions, visitors)
        if self._noise is PLAIN:
            return pvalues
        (s_i, s_j), (n_i, n_j) = pairs(conversions), pairs(visitors)
        in_noise = self._noise.pvalue(pairwise.pooled_z(s_i, n_i, s_j, n_j))
        return np.where(self._noise.factor > 1, in_noise, pvalues)

    def gap(self, i: int, j: int, alpha: float) -> Gap:
        counts = (*self._counts[i], *self._counts[j])
        s_i, n_i, s_j, n_j = counts
        z = self._noise.at(i, j).critical(alpha)
        side = int(self.above[i, j] < alpha / 2) - int(self.above[j, i] < alpha / 2)
        lift = intervals.rate_lift(*counts, z)
        if lift.side != side:  # Fisher's test decided, and z would not have
            lift = _by_fisher(lift.value, counts, alpha)
        difference = intervals.rate_difference(*counts, z)
        if difference.side != side:
            agreeing = intervals.difference_of_lift(lift, s_i + s_j, n_i, n_j, z)
            difference = agreeing._replace(value=difference.value)
        return Gap(lift if s_j else UNKNOWN, difference)  # nothing is any multiple of zero


class RatesWithinPeriods:
    def __init__(self, tally: Tally, noise: OneLook) -> None:
        self._tally, self._noise = tally, noise

    @cached_property
    def above(self) -> Floats:
        z = stratified.z_of_pairs(self._tally.total, self._tally.visitors)
        return np.where(z == 0, 1, self._noise.pvalue(z))

    def gap(self, i: int, j: int, alpha: float) -> Gap:
        z = self._noise.at(i, j).critical(alpha)
        lift = stratified.rate_lift(self._tally.total, self._tally.visitors, i, j, z)
        return gap_of_lift(lift, self._tally, i, j, z)


def gap_of_lift(lift: Estimate, tally: Tally, i: int, j: int, z: float) -> Gap:
    """The difference is that of the pair's average period."""
    conversions, (n_i, n_j) = tally.arm_total[[i, j]], tally.arm_visitors[[i, j]].tolist()
    difference = intervals.difference_of_lift(lift, float(conversions.sum()), n_i, n_j, z)
    if math.isnan(difference.value):
        difference = difference._replace(value=float(tally.mean[i] - tally.mean[j]))
    return Gap(lift if conversions[1] else UNKNOWN, difference)


def _by_fisher(value: float, counts: tuple[float, ...], alpha: float) -> Estimate:
    s_i, n_i, s_j, n_j = map(round, counts)
    table = np.array([[s_i, s_j], [n_i - s_i, n_j - s_j]], dtype=np.float64)
    _, *ends = odds_ratio(table, "two-sided", 1 - alpha)
    low, high = (intervals.lift_of_odds(end, s_i, n_i, s_j, n_j) for end in ends)
    return Estimate(value, low, high)
