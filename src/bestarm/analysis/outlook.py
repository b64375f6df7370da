"""How much longer an undecided test would have to run."""

import math

from bestarm.analysis.results import Rule, StillNeeded
from bestarm.analysis.settings import Settings
from bestarm.core.tally import Tally
from bestarm.stats.classical.power import errors_needed

_LIFTS = (0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)
# Simulated: the sequential rule needs about as much as one look at a level this many times stricter.
_PRICE_OF_LOOKING = 10


def still_needed(tally: Tally, settings: Settings, rule: Rule) -> StillNeeded | None:
    """The lift worth having is the margin, or else the largest round one that could be missed."""
    mean, variance, visitors = tally.grand_mean[0], tally.grand_variance[0], tally.arm_visitors
    if mean <= 0 or variance <= 0 or not visitors.all():
        return None
    level = settings.alpha / 2 / (_PRICE_OF_LOOKING if rule == "sequential" else 1)
    errors, so_far = errors_needed(len(tally.arms), level), float(visitors.sum())
    # A bandit's split will change, so only a fixed one counts for its unevenness.
    arms_worth = len(visitors) if tally.adaptive else so_far * float((1 / visitors).mean())
    for lift in (settings.margin,) if settings.margin else _LIFTS:
        midway = mean * (1 + settings.sign * lift / 2)
        if tally.is_rate and not 0 < 2 * midway - mean < 1:
            continue
        spread = midway * (1 - midway) if tally.is_rate else variance
        more = arms_worth * spread * (errors / (lift * mean)) ** 2 - so_far
        if 0.1 * so_far < more < 1e15:
            daily = tally.daily_visitors
            return StillNeeded(lift, math.ceil(more), math.ceil(more / daily) if daily else None)
    return None
