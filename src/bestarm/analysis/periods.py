"""How the lifts of a tally differ between its periods."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bestarm.core.arrays import Floats, Ints, divide
from bestarm.core.moments import Moments
from bestarm.core.tally import Tally
from bestarm.stats.classical import periods as stats
from bestarm.stats.classical.yardsticks import PLAIN, OneLook
from bestarm.stats.rare_values import effective_sales

FEWEST_PERIODS = 3
_TREND_LEVEL = 0.01


class Shift(NamedTuple):
    """A lift that changed with time: before and from the period `since`.

    Where the pair has no relative lift, these are differences.
    """

    since: str
    earlier: float
    later: float
    is_relative: bool
    pvalue: float

    @property
    def fades(self) -> bool:
        """Whether it moved towards zero, or past it."""
        return self.earlier * (self.later - self.earlier) < 0

    @property
    def reverses(self) -> bool:
        return self.earlier * self.later <= 0


class Periods:
    """The first `stop` periods of a tally of one column, with thin neighbours merged into spans."""

    def __init__(self, tally: Tally, stop: int | None = None) -> None:
        self._tally = tally
        self._moments = tally.moments.at(slice(stop))

    @cached_property
    def _event_share(self) -> float:
        tally = self._tally
        if tally.in_percent:
            rate = float(tally.grand_mean[0])
            return min(rate, 1 - rate)
        return float(divide(effective_sales(tally.magnitudes.summed()).sum(), tally.visitors.sum()))

    @cached_property
    def starts(self) -> Ints:
        """The first period of each span."""
        visitors = np.sort(self._moments.visitors, axis=1)
        of_a_typical_arm = visitors[:, (visitors.shape[1] - 1) // 2]
        return stats.span_starts(self._event_share * of_a_typical_arm)

    def lifts_over(self, base: int) -> stats.Lifts:
        """Every arm's lift over one, in each span."""
        of_base = self._moments.at(np.s_[:, [base]])
        return stats.lifts_by_span(self._moments, of_base, self.starts, self._event_share)

    def noise(self) -> OneLook:
        """For each pair whose spans disagree, by what factor. Other pairs keep a factor of 1."""
        arms = len(self._tally.arms)
        factor, dof = np.ones((arms, arms)), np.full((arms, arms), np.inf)
        for base in range(arms - 1):
            found = stats.disagreement(self.lifts_over(base))
            is_noisy = (found.pvalue < stats.LEVEL) & (found.dof >= FEWEST_PERIODS - 1)
            noisy = np.flatnonzero(is_noisy & (np.arange(arms) > base))
            factor[base, noisy] = factor[noisy, base] = found.factor[noisy]
            dof[base, noisy] = dof[noisy, base] = found.dof[noisy]
        return OneLook(factor, dof) if (factor > 1).any() else PLAIN

    def shift(self, arm: int, base: int) -> Shift | None:
        lifts = self.lifts_over(base)
        trend = stats.trend(lifts.lift[:, arm], lifts.precision[:, arm])
        if trend.pvalue >= _TREND_LEVEL:
            return None
        cut, is_relative = int(self.starts[trend.cut]), bool(lifts.is_relative[arm])
        earlier, later = (
            _lift(self._moments.at((part, arm)), self._moments.at((part, base)), is_relative)
            for part in (slice(cut), slice(cut, None))
        )
        return Shift(self._tally.periods[cut], earlier, later, is_relative, trend.pvalue)


def _lift(own: Moments, base: Moments, is_relative: bool) -> float:
    weight: Floats = divide(own.visitors * base.visitors, own.visitors + base.visitors)
    return float(
        divide(weight @ (own.mean - base.mean), weight @ base.mean if is_relative else weight.sum())
    )
