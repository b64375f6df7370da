"""How the lifts of a tally differ between its periods."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bestarm.core.arrays import Floats, Ints, divide
from bestarm.core.tally import Tally
from bestarm.stats.classical import periods as stats
from bestarm.stats.classical.yardsticks import PLAIN, OneLook
from bestarm.stats.rare_values import effective_sales

FEWEST_PERIODS = 3
_TREND_LEVEL, _LATER_LEVEL = 0.01, 0.1


class Shift(NamedTuple):
    """A lift that changed with time: before and from the period `since`.

    Where the pair has no relative lift, these are differences. `later_side` is the later one's
    sign, and 0 if it could be chance.
    """

    since: str
    earlier: float
    later: float
    later_side: int
    is_relative: bool

    @property
    def fades(self) -> bool:
        """Whether it moved towards zero, or past it."""
        return self.earlier * (self.later - self.earlier) < 0

    @property
    def reverses(self) -> bool:
        return self.earlier * self.later_side < 0


class Course(NamedTuple):
    """A lift in each span; `starts` has the span's first period."""

    starts: Ints
    lift: Floats
    low: Floats
    high: Floats
    is_relative: bool


class _Pair(NamedTuple):
    """`terms` has a row for each period: what it adds above and below the line of the lift."""

    lift: Floats
    precision: Floats
    terms: Floats
    is_relative: bool


class Periods:
    """The periods of a tally of one column, with thin neighbours merged into spans."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._moments = tally.moments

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

    def course(self, arm: int, base: int, alpha: float) -> Course:
        """A pair's own lift in each span that has enough of both arms, with its range."""
        pair = self._pair(arm, base)
        sums = np.add.reduceat(pair.terms, self.starts)
        is_known = (pair.precision > 0) & (sums[:, 1] > 0)
        lift = sums[is_known, 0] / sums[is_known, 1]
        half = PLAIN.critical(alpha) / np.sqrt(pair.precision[is_known])
        low, high = lift - half, lift + half
        if pair.is_relative:
            factor = np.exp(half / (1 + _lift(pair.terms)))
            low, high = (1 + lift) / factor - 1, (1 + lift) * factor - 1
        return Course(self.starts[is_known], lift, low, high, pair.is_relative)

    def shift(self, arm: int, base: int) -> Shift | None:
        pair = self._pair(arm, base)
        trend = stats.trend(pair.lift, pair.precision)
        if trend.pvalue >= _TREND_LEVEL:
            return None
        cut = int(self.starts[trend.cut])
        later, error = _lift(pair.terms[cut:]), pair.precision[trend.cut :].sum() ** -0.5
        is_clear = abs(later) > PLAIN.critical(_LATER_LEVEL) * error
        return Shift(
            since=self._tally.periods[cut],
            earlier=_lift(pair.terms[:cut]),
            later=later,
            later_side=int(np.sign(later)) if is_clear else 0,
            is_relative=pair.is_relative,
        )

    def _pair(self, arm: int, base: int) -> _Pair:
        own, other = self._moments.at(np.s_[:, [arm]]), self._moments.at(np.s_[:, [base]])
        lifts = stats.lifts_by_span(own, other, self.starts, self._event_share)
        is_relative = bool(lifts.is_relative[0])
        weight = divide(own.visitors * other.visitors, own.visitors + other.visitors)
        terms = [weight * (own.mean - other.mean), weight * other.mean if is_relative else weight]
        return _Pair(lifts.lift[:, 0], lifts.precision[:, 0], np.hstack(terms), is_relative)


def _lift(terms: Floats) -> float:
    return float(divide(*terms.sum(axis=0)))
