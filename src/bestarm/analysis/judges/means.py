"""Means by Welch's test: of values, and of anything that was randomized in clusters."""

import math
from functools import cached_property

import numpy as np

from bestarm.analysis.judges.judge import Gap
from bestarm.core.arrays import Floats, divide
from bestarm.core.moments import Magnitudes, Moments
from bestarm.core.tally import Tally
from bestarm.stats.classical import intervals, pairwise
from bestarm.stats.classical.intervals import Estimate
from bestarm.stats.classical.means import MeansTest, cautious_error, credited, welch_error
from bestarm.stats.classical.yardsticks import Yardstick
from bestarm.stats.rare_values import awaited_by_pair

_I, _J = np.s_[:, None], np.s_[None, :]


class Means:
    """`arms` are independent values that stand for the tally's, as `Scale.arms` are."""

    def __init__(
        self, tally: Tally, arms: Moments, yardstick: Yardstick, magnitudes: Magnitudes | None
    ) -> None:
        self._arms = arms
        self._test = MeansTest(
            welch_error if _has_like_clusters(tally) else cautious_error, yardstick
        )
        self._least_lift = -1.0 if tally.in_percent else -math.inf
        self._awaited = np.zeros((len(tally.arms),) * 2)
        if magnitudes is not None:
            value = awaited_by_pair(magnitudes.summed(), tally.arm_visitors)
            self._awaited = value * divide(arms.visitors, tally.arm_visitors)

    @cached_property
    def above(self) -> Floats:
        pvalues = pairwise.value_pvalues(
            self._arms.at(_I), self._arms.at(_J), self._awaited, self._test
        )
        np.fill_diagonal(pvalues, 1)
        return pvalues

    def gap(self, i: int, j: int, alpha: float) -> Gap:
        """Each end of a range has the awaited value against it."""
        own, base = self._arms.at(i), self._arms.at(j)
        test = self._test._replace(yardstick=self._test.yardstick.at(i, j))

        def gap_of(own: Moments, base: Moments) -> Gap:
            difference = intervals.mean_difference(own, base, alpha, test)
            return Gap(intervals.mean_lift(own, base, difference), difference)

        seen = lowest = highest = gap_of(own, base)
        if self._awaited[i, j] or self._awaited[j, i]:
            lowest = gap_of(own, credited(base, self._awaited[i, j]))
            highest = gap_of(credited(own, self._awaited[j, i]), base)
        return Gap(
            Estimate(seen.lift.value, max(lowest.lift.low, self._least_lift), highest.lift.high),
            Estimate(seen.difference.value, lowest.difference.low, highest.difference.high),
        )


def _has_like_clusters(tally: Tally) -> bool:
    """The pooled error guards an arm with far fewer clusters. Otherwise it only costs power."""
    if tally.clusters is None:
        return False
    counts = np.bincount(tally.clusters.arm, minlength=len(tally.arms))
    return bool(counts.max() <= 2 * counts.min())
