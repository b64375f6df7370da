"""Estimates that compare arms within each period, with intervals that hold at every look."""

import math
from collections.abc import Callable

import numpy as np

from bestarm.core.arrays import divide
from bestarm.core.moments import Moments
from bestarm.stats.classical.intervals import UNKNOWN, Estimate
from bestarm.stats.sequential.bets import SIZES, log_evidence, rate_log_gains, value_bet

_WIDEST_LOG_RATIO = 40.0


def rate_lift(i: Moments, j: Moments, alpha: float, lift: float) -> Estimate:
    """Estimate rate_i / rate_j − 1 over periods, by Mantel and Haenszel's weights."""

    def lowest_log_ratio(i: Moments, j: Moments) -> float:
        def excess(log_ratio: float) -> float:
            gains = rate_log_gains(i, j, lift, math.exp(log_ratio)).sum(axis=0)
            return float(log_evidence(gains)) - math.log(2 / alpha)

        return _crossing(excess, -_WIDEST_LOG_RATIO, _WIDEST_LOG_RATIO)

    visitors = i.visitors + j.visitors
    ahead, base = i.total @ divide(j.visitors, visitors), j.total @ divide(i.visitors, visitors)
    return Estimate(
        float(ahead / base - 1) if base else math.nan,
        math.expm1(lowest_log_ratio(i, j)),
        math.expm1(-lowest_log_ratio(j, i)),
    )


def mean_difference(i: Moments, j: Moments, alpha: float, lift: float) -> tuple[Estimate, float]:
    """Estimate mean_i − mean_j, and mean_j, with periods weighted as the bets are."""
    bet = value_bet(i, j, _running(i.merged(j)), lift)
    weights = bet.stake * bet.weight
    if (weight := float(weights.sum())) == 0:
        return UNKNOWN, math.nan
    gap, risks = float(weights @ bet.gap) / weight, bet.stake**2 @ bet.variance * SIZES**2 / 2

    def shortfall(gain: float) -> float:
        return math.log(2 / alpha) - float(log_evidence(gain * SIZES - risks))

    # The middle bet size alone, with its weight above e⁻², crosses the line by this gain.
    half = _crossing(shortfall, 0, math.log(2 / alpha) + 2 + risks[SIZES == 1][0]) / weight
    return Estimate(gap, gap - half, gap + half), float(weights @ j.mean) / weight


def _running(periods: Moments) -> Moments:
    visitors, total = periods.visitors.cumsum(), periods.total.cumsum()
    before = Moments(visitors - periods.visitors, total - periods.total, np.zeros_like(total))
    return Moments(visitors, total, before.merged(periods).squares.cumsum())


def _crossing(falling: Callable[[float], float], low: float, high: float) -> float:
    """Bisect for where a falling function reaches zero; -inf if it starts below."""
    if falling(low) < 0:
        return -math.inf
    for _ in range(36):
        middle = (low + high) / 2
        low, high = (middle, high) if falling(middle) >= 0 else (low, middle)
    return low
