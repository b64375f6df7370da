"""Estimates that compare arms within each period, with ranges that hold at every look.

A range holds what the bets have rejected at none of the looks, so it agrees with the evidence. It
is empty, with `low` above `high`, if the effect has changed.
"""

import math
from typing import NamedTuple

import numpy as np

from bestarm.core.arrays import Flags, Floats, divide
from bestarm.core.moments import Magnitudes, Moments
from bestarm.stats.bisection import last_rejected
from bestarm.stats.classical.intervals import UNKNOWN, WIDEST_LOG_RATIO, Estimate
from bestarm.stats.rare_values import awaited
from bestarm.stats.sequential.bets import (
    DEFAULT_LIFT,
    SIZES,
    cost_of_awaited,
    log_evidence,
    rate_log_gains,
    running,
    value_bet,
)

_LEAST_LOG_WEIGHT = 5  # every bet size has a weight above e⁻⁵


class Watch(NamedTuple):
    """`looks` marks the periods after which the evidence counts. `noise` divides the log-gains."""

    looks: Flags
    alpha: float
    noise: float = 1.0

    def rejects(self, gains: Floats, cost: Floats | float = 0.0) -> bool:
        """Both have a row for each look, and the gains are all those so far."""
        gains, line = gains / self.noise - cost, math.log(2 / self.alpha)
        if (best := gains.max()) < line or best >= line + _LEAST_LOG_WEIGHT:
            return bool(best >= line)  # the mean over the bet sizes is then on the same side
        return bool(log_evidence(gains[(gains >= line).any(axis=1)]).max() >= line)


def rate_lift(i: Moments, j: Moments, watch: Watch) -> Estimate:
    """Estimate rate_i / rate_j − 1 over periods, by Mantel and Haenszel's weights."""

    def lowest_log_ratio(i: Moments, j: Moments) -> float:
        def rejects(log_ratio: float) -> bool:
            gains = rate_log_gains(i, j, DEFAULT_LIFT, math.exp(log_ratio))
            return watch.rejects(gains.cumsum(axis=0)[watch.looks])

        return last_rejected(rejects, WIDEST_LOG_RATIO)

    visitors = i.visitors + j.visitors
    ahead, base = i.total @ divide(j.visitors, visitors), j.total @ divide(i.visitors, visitors)
    return Estimate(
        float(ahead / base - 1) if base else math.nan,
        math.expm1(lowest_log_ratio(i, j)),
        math.expm1(-lowest_log_ratio(j, i)),
    )


def mean_difference(
    i: Moments, j: Moments, watch: Watch, magnitudes: tuple[Magnitudes, Magnitudes] | None
) -> tuple[Estimate, float]:
    """Estimate mean_i − mean_j, and mean_j, with periods weighted as the bets are."""
    bet = value_bet(i, j, running(i.merged(j)), DEFAULT_LIFT)
    weights = bet.stake * bet.weight
    if (weight := float(weights.sum())) == 0:
        return UNKNOWN, math.nan

    def so_far(values: Floats) -> Floats:
        return values.cumsum(axis=0)[watch.looks]

    def cost_against(higher: int, lower: int) -> Floats | float:
        if magnitudes is None:
            return 0.0
        n = [so_far(arm.visitors) for arm in (i, j)]
        sales = [Magnitudes(*map(so_far, own)) for own in magnitudes]
        value = awaited(sales[higher], sales[lower], n[0] + n[1])
        return cost_of_awaited(bet.stake[watch.looks], value, n[higher], n[lower])

    staked = so_far(weights)[:, None] * SIZES
    rising, falling = so_far(bet.log_gains()), so_far(bet._replace(gap=-bet.gap).log_gains())
    low = _lowest_offset(rising, staked, cost_against(0, 1), watch)
    high = -_lowest_offset(falling, staked, cost_against(1, 0), watch)
    return Estimate(float(weights @ bet.gap) / weight, low, high), float(weights @ j.mean) / weight


def _lowest_offset(gains: Floats, staked: Floats, cost: Floats | float, watch: Watch) -> float:
    """An offset takes `staked` times itself from the gains, which bounds the search."""
    if not staked[-1].all():
        return -math.inf
    enough = watch.noise * (math.log(2 / watch.alpha) + _LEAST_LOG_WEIGHT + cost)
    reach = float(divide(np.abs(gains) + enough, staked).max())
    return last_rejected(lambda offset: watch.rejects(gains - offset * staked, cost), reach)
