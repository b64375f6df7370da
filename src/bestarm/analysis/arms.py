"""Each arm's figures, as a result shows them."""

import math
from typing import Any

from bestarm.analysis.comparison import Comparison
from bestarm.analysis.results import Arm
from bestarm.analysis.scales import Gap
from bestarm.core.arrays import Floats
from bestarm.stats.bayes.ranking import Ranking


def arm_rows(comparison: Comparison, ranking: Ranking, totals: Floats) -> tuple[Arm, ...]:
    tally, gaps = comparison.tally, comparison.against_control
    lowest, highest = comparison.scale.intervals(comparison.settings.alpha)
    if tally.is_share and tally.denominator is None:  # an adjusted rate
        lowest, highest = lowest.clip(0, 1), highest.clip(0, 1)
    low, high = lowest.tolist(), highest.tolist()
    visitors, means = tally.arm_visitors.tolist(), tally.mean.tolist()
    prob_best, loss = ranking.prob_best.tolist(), ranking.expected_loss.tolist()
    beats_control = (comparison.standing.beats_control & comparison.design.is_trusted).tolist()
    rows = []
    for at, (name, total) in enumerate(zip(tally.arms, totals.tolist(), strict=True)):
        is_variant = at in gaps
        row = Arm(
            name=name,
            visitors=int(visitors[at]),
            total=int(total) if tally.is_rate and total.is_integer() else total,
            mean=means[at],
            interval=(low[at], high[at]),
            prob_best=prob_best[at],
            expected_loss=loss[at],
            beats_control=beats_control[at] if is_variant else None,
            **(gap_fields(gaps[at]) if is_variant else {}),
        )
        rows.append(row)
    return tuple(rows)


def gap_fields(gap: Gap) -> dict[str, Any]:
    """The fields that an `Arm` and a `Change` share. What is not known is None."""
    lift, difference = gap
    is_bounded = math.isfinite(difference.low)
    return {
        "lift": lift.value if math.isfinite(lift.value) else None,
        "lift_interval": (lift.low, lift.high),
        "difference": difference.value if math.isfinite(difference.value) else None,
        "difference_interval": (difference.low, difference.high) if is_bounded else None,
    }
