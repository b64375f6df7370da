"""The sequential rule's bets, period by period."""

import math
from functools import cached_property

import numpy as np

from bestarm.analysis.judges.judge import Gap
from bestarm.analysis.judges.rates import gap_of_lift
from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Flags, Floats
from bestarm.core.moments import Magnitudes
from bestarm.core.tally import Tally
from bestarm.stats.classical.intervals import UNKNOWN, Estimate
from bestarm.stats.classical.yardsticks import PLAIN, OneLook
from bestarm.stats.sequential import intervals
from bestarm.stats.sequential.evidence import FIRST_VISITORS, Evidence


class Bets:
    def __init__(
        self,
        tally: Tally,
        evidence: Evidence,
        settings: Settings,
        noise: OneLook,
        magnitudes: Magnitudes | None,
    ) -> None:
        self._tally, self._evidence, self._settings = tally, evidence, settings
        self._noise, self._magnitudes = noise, magnitudes

    @cached_property
    def above(self) -> Floats:
        better: Floats = np.exp(-self._evidence.log_peak)
        return better.T if self._settings.lower_is_better else better

    def gap(self, i: int, j: int, alpha: float) -> Gap:
        last = np.arange(len(self._looks)) == len(self._looks) - 1
        if not self._looks.any():
            return self._gap_at(last, i, j, alpha)
        gap = self._gap_at(self._looks, i, j, alpha)
        is_empty = gap.lift.low > gap.lift.high or gap.difference.low > gap.difference.high
        if is_empty or gap.side * gap.difference.value < 0:
            return self._gap_at(last, i, j, alpha)._replace(has_changed=True)
        return Gap(_reaching_its_value(gap.lift), _reaching_its_value(gap.difference))

    @cached_property
    def _looks(self) -> Flags:
        """Mark the periods after which an arm could be dropped."""
        looks: Flags = self._tally.visitors.sum(axis=1).cumsum() >= FIRST_VISITORS
        looks[: self._settings.held_periods] = False
        return looks

    def _gap_at(self, looks: Flags, i: int, j: int, alpha: float) -> Gap:
        tally, of_i, of_j = self._tally, np.s_[:, i], np.s_[:, j]
        pair = tally.moments.at(of_i), tally.moments.at(of_j)
        watch = intervals.Watch(looks, alpha, self._noise.at(i, j).factor)
        if not self._evidence.by_values:
            lift = intervals.rate_lift(*pair, watch)
            return gap_of_lift(lift, tally, i, j, PLAIN.critical(alpha))
        sales = self._magnitudes and (self._magnitudes.at(of_i), self._magnitudes.at(of_j))
        difference, base = intervals.mean_difference(*pair, watch, sales)
        if not base > 0:
            return Gap(UNKNOWN, difference)
        value, low, high = (part / base for part in difference)
        return Gap(Estimate(value, max(low, -1 if tally.is_rate else -math.inf), high), difference)


def _reaching_its_value(estimate: Estimate) -> Estimate:
    """An early look may have ruled out, by a little, what all the data now suggest."""
    value, low, high = estimate
    return Estimate(value, min(low, value), max(high, value)) if math.isfinite(value) else estimate
