"""Each arm's figures, as a result shows them."""

import math
from typing import Any

from bestarm.analysis.findings import Findings
from bestarm.analysis.judges.judge import Gap
from bestarm.analysis.results import Arm
from bestarm.analysis.scales import scale_of
from bestarm.core.arrays import Floats
from bestarm.stats.bayes.ranking import Ranking
from bestarm.stats.bayes.shrinkage import DEFAULT_SPREAD, lasting_lift


def arm_rows(found: Findings, ranking: Ranking, totals: Floats) -> tuple[Arm, ...]:
    comparison = found.comparison
    tally = comparison.tally
    # An arm's own range is about its plain mean, which weighing the clusters would move.
    scale = scale_of(tally, paired=False) if tally.clusters else comparison.shown_scale
    intervals = scale.intervals(comparison.settings.alpha)
    visitors, means = tally.arm_visitors.tolist(), tally.mean.tolist()
    prob_best, loss = ranking.prob_best.tolist(), ranking.expected_loss.tolist()
    rows = []
    for at, (name, total) in enumerate(zip(tally.arms, totals.tolist(), strict=True)):
        row = Arm(
            name=name,
            visitors=int(visitors[at]),
            total=int(total) if tally.is_rate and total.is_integer() else total,
            mean=means[at],
            interval=intervals[at],
            prob_best=prob_best[at],
            expected_loss=loss[at],
            **({} if at == comparison.design.control else _against_control(found, at)),
        )
        rows.append(row)
    return tuple(rows)


def _against_control(found: Findings, arm: int) -> dict[str, Any]:
    comparison = found.comparison
    design, standing = comparison.design, comparison.standing
    fields = gap_fields(comparison.gap(arm, design.control))
    error = comparison.lift_error(arm, design.control)
    can_last = design.is_trusted and not (found.fade and found.pair.arm == arm)
    return fields | {
        "beats_control": design.is_trusted and bool(standing.beats_control[arm]),
        "loses_to_control": design.is_trusted and bool(standing.loses_to_control[arm]),
        "lift_error": error,
        "lasting_lift": lasting_lift(fields["lift"], error, DEFAULT_SPREAD) if can_last else None,
    }


def gap_fields(gap: Gap) -> dict[str, Any]:
    """The fields that an `Arm` and a `Change` share. What is not known is None."""
    lift, difference = gap.lift, gap.difference
    is_bounded = math.isfinite(difference.low)
    return {
        "lift": lift.value if math.isfinite(lift.value) else None,
        "lift_interval": (lift.low, lift.high),
        "difference": difference.value if math.isfinite(difference.value) else None,
        "difference_interval": (difference.low, difference.high) if is_bounded else None,
    }
