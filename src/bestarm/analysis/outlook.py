"""How much longer an undecided test would have to run."""

import math

from bestarm.analysis.comparison import Comparison
from bestarm.analysis.results import StillNeeded
from bestarm.stats.classical.power import errors_needed

_LIFTS = (0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
# Simulated: the sequential rule needs about as much as one look at a level this many times stricter.
_PRICE_OF_LOOKING = 10


def still_needed(comparison: Comparison) -> StillNeeded | None:
    """The lift worth having is the margin, or else the largest round one that could be missed."""
    tally, settings = comparison.tally, comparison.settings
    mean, visitors = float(tally.grand_mean[0]), tally.arm_visitors
    if tally.clusters or comparison.most_noise > 1:
        return None  # more units would not settle it; more clusters or periods would
    if mean <= 0 or tally.grand_variance[0] <= 0 or not visitors.all():
        return None
    level = settings.alpha / 2 / (_PRICE_OF_LOOKING if comparison.rule == "sequential" else 1)
    if settings.not_worse_than:  # that question is one-sided
        level *= 2
    errors, so_far = errors_needed(len(tally.arms), level), float(visitors.sum())
    # A bandit's split will change, so only a fixed one counts for its unevenness.
    arms_worth = so_far * float((1 / visitors).mean())
    if comparison.design.is_adaptive:
        arms_worth = len(visitors)
    asked = settings.margin or settings.not_worse_than
    for lift in (asked,) if asked else _LIFTS:
        variance = comparison.scale.variance_between(mean, mean * (1 + settings.sign * lift))
        if variance is None:
            continue
        more = arms_worth * variance * (errors / (lift * mean)) ** 2 - so_far
        if 0.1 * so_far < more < 1e15:
            daily = tally.daily_visitors
            return StillNeeded(lift, math.ceil(more), math.ceil(more / daily) if daily else None)
    return None
