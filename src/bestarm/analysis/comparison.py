"""How much better one arm is than another, by the estimate that suits the rule."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bestarm.core.tally import Tally
from bestarm.stats.classical import intervals
from bestarm.stats.classical.intervals import UNKNOWN, Estimate
from bestarm.stats.sequential import intervals as sequential_intervals
from bestarm.stats.sequential.evidence import Evidence


class Gap(NamedTuple):
    """Arm i less arm j: as a share of arm j, and in the outcome's own unit."""

    lift: Estimate
    difference: Estimate


@dataclass(frozen=True)
class Comparer:
    """With `evidence`, arms are compared within periods and intervals hold at every look."""

    tally: Tally
    evidence: Evidence | None

    @cached_property
    def _counts(self) -> tuple[list[float], list[float], list[float]]:
        pooled = self.tally.pooled
        return pooled.total[0].tolist(), pooled.visitors[0].tolist(), pooled.mean.tolist()

    def gap(self, i: int, j: int, alpha: float) -> Gap:
        tally, (total, n, mean) = self.tally, self._counts
        if not (n[i] and n[j]):
            return Gap(UNKNOWN, UNKNOWN)
        if self.evidence is not None:
            periods = tally.moments
            pair = periods.at((..., i)), periods.at((..., j)), alpha, self.evidence.lift
            if self.evidence.by_values:
                difference, base = sequential_intervals.mean_difference(*pair)
                lift = Estimate(*(part / base for part in difference)) if base > 0 else UNKNOWN
                return Gap(
                    lift._replace(low=max(lift.low, -1)) if tally.is_rate else lift, difference
                )
            lift = sequential_intervals.rate_lift(*pair)
        elif tally.is_rate:
            lift = intervals.rate_lift(total[i], n[i], total[j], n[j], alpha)
        else:
            both = (
                tally.pooled.visitors[0, [i, j]],
                tally.mean[[i, j]],
                tally.pooled.squares[0, [i, j]],
            )
            return Gap(intervals.mean_lift(*both, alpha), intervals.mean_difference(*both, alpha))
        difference_value = lift.value * mean[j] if math.isfinite(lift.value) else mean[i] - mean[j]
        return Gap(lift, UNKNOWN._replace(value=difference_value))

    def within_margin(
        self, i: int, j: int, margin: float, alpha: float, lower_is_better: bool
    ) -> bool:
        """Say whether arm j beats arm i by at most `margin`, at the one-sided level `alpha`."""
        lift = self.gap(*((i, j) if lower_is_better else (j, i)), 2 * alpha).lift
        return lift.high < margin
