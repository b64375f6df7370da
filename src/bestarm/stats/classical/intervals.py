"""Confidence intervals for one look at a finished test."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from bestarm.core.arrays import Floats, divide
from bestarm.core.moments import Moments
from bestarm.stats.classical.means import USUAL, MeansTest


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def side(self) -> int:
        """1 if the whole range is above zero, -1 if it is below, and else 0."""
        return (self.low > 0) - (self.high < 0)


UNKNOWN = Estimate(math.nan, -math.inf, math.inf)
WIDEST_LOG_RATIO = 20.0


def wilson(conversions: float, visitors: float, z: float) -> tuple[float, float]:
    spread = conversions * (visitors - conversions) / visitors if visitors else 0.0
    half = z * math.sqrt(spread + z * z / 4)
    centre, scale = conversions + z * z / 2, visitors + z * z
    low = (centre - half) / scale if conversions else 0.0
    high = (centre + half) / scale if conversions < visitors else 1.0
    return low, high


def student(n: Floats, mean: Floats, squares: Floats, alpha: float) -> tuple[Floats, Floats]:
    half = stdtrit(np.maximum(n - 1, 1), 1 - alpha / 2) * np.sqrt(divide(squares, n * (n - 1)) + 0)
    half = np.where(n > 1, half, np.inf)
    return mean - half, mean + half


def rate_lift(s_i: float, n_i: float, s_j: float, n_j: float, z: float) -> Estimate:
    """Estimate rate_i / rate_j − 1, with Koopman's interval: it agrees with the pooled z-test."""
    if not (n_i and n_j):
        return UNKNOWN
    inverse = _lowest_ratio(s_j, n_j, s_i, n_i, z * z)
    return Estimate(
        s_i * n_j / (n_i * s_j) - 1 if s_j else math.nan,
        _lowest_ratio(s_i, n_i, s_j, n_j, z * z) - 1,
        1 / inverse - 1 if inverse else math.inf,
    )


def rate_difference(s_i: float, n_i: float, s_j: float, n_j: float, z: float) -> Estimate:
    """Estimate rate_i − rate_j, with Newcombe's interval from the two Wilson intervals."""
    rate_i, rate_j = s_i / n_i, s_j / n_j
    (low_i, high_i), (low_j, high_j) = wilson(s_i, n_i, z), wilson(s_j, n_j, z)
    below = math.hypot(rate_i - low_i, high_j - rate_j)
    above = math.hypot(high_i - rate_i, rate_j - low_j)
    return Estimate(rate_i - rate_j, rate_i - rate_j - below, rate_i - rate_j + above)


def difference_of_lift(
    lift: Estimate, conversions: float, n_i: float, n_j: float, z: float
) -> Estimate:
    """Turn a lift into a difference with the same signs, over the range of the pair's own rate."""
    visitors = n_i + n_j

    def at(rate: float, lift: float) -> float:
        per_rate = visitors / n_i if math.isinf(lift) else lift / (1 + lift * n_i / visitors)
        return min(max(rate * per_rate, -1), 1) if math.isfinite(per_rate) else math.nan

    rates = wilson(conversions, visitors, z)
    return Estimate(
        at(conversions / visitors, lift.value),
        min(at(rate, lift.low) for rate in rates),
        max(at(rate, lift.high) for rate in rates),
    )


def lift_of_odds(odds_ratio: float, s_i: float, n_i: float, s_j: float, n_j: float) -> float:
    """Return the lift of the table that has these margins and this odds ratio."""
    conversions = s_i + s_j
    own = min(conversions, n_i)
    if math.isfinite(odds_ratio):
        linear = odds_ratio * (n_i + conversions) + n_j - conversions
        root = math.sqrt(max(linear**2 - 4 * (odds_ratio - 1) * odds_ratio * n_i * conversions, 0))
        own = (
            2 * odds_ratio * n_i * conversions / (linear + root) if odds_ratio else -min(linear, 0)
        )
    others = conversions - own
    return own * n_j / (others * n_i) - 1 if others > 0 else math.inf


def _lowest_ratio(s_i: float, n_i: float, s_j: float, n_j: float, z_squared: float) -> float:
    """Move conversions from arm i to arm j until the chi-square reaches `z_squared`.

    The likeliest rates under any ratio lie on that path. The statistic is convex along it,
    so Newton's method closes in from one side.
    """
    if s_i == 0:
        return 0.0
    miss_i, miss_j = max(n_i - s_i, 1e-9), n_j - s_j  # the floor keeps a rate of 100% on the path
    a, b = miss_i / n_i, miss_j / n_j
    middle = 2 * a * s_i + z_squared
    kept = 2 * a * s_i * s_i / (middle + math.sqrt(z_squared * (4 * a * s_i + z_squared)))
    for _ in range(200):
        moved = s_i - kept
        spread = a / kept + b / (s_j + moved)
        slope = 2 * moved * spread + moved**2 * (a / kept**2 - b / (s_j + moved) ** 2)
        step = (moved**2 * spread - z_squared) / slope
        kept += step
        if step < 1e-10 * kept:
            break
    gained = s_j + s_i - kept
    return kept / (kept + miss_i) * (gained + miss_j) / gained


def mean_difference(i: Moments, j: Moments, alpha: float, test: MeansTest = USUAL) -> Estimate:
    """Estimate mean_i − mean_j, with the standard error that the fixed rule uses."""
    error, dof = test.error(i.visitors, i.squares, j.visitors, j.squares)
    half = test.yardstick.critical(alpha, float(dof)) * float(error) if error else math.inf
    gap = float(i.mean - j.mean)
    return Estimate(gap, gap - half, gap + half)


def mean_lift(i: Moments, j: Moments, difference: Estimate) -> Estimate:
    """Estimate mean_i / mean_j − 1 by Fieller's method, on the scale of their `mean_difference`."""
    baseline = float(j.mean)
    if baseline <= 0 or i.visitors == 0:
        return UNKNOWN
    lift = difference.value / baseline
    reach = (difference.high - difference.value) / baseline
    if not reach < 1e100:
        return UNKNOWN._replace(value=lift)
    n, squares, width = (
        np.array([i.visitors, j.visitors]),
        np.array([i.squares, j.squares]),
        reach**2,
    )
    variances = squares / (n * (n - 1))
    # What the pooled error adds to Welch's is shared out as the pooled one is.
    added = squares.sum() / (n.sum() - 2) - variances.sum() / (1 / n).sum()
    variances = variances + max(added, 0) / n
    base = width * float(variances[1] / variances.sum())
    if base >= 1:
        return UNKNOWN._replace(value=lift)  # the baseline itself could be zero
    root = math.sqrt(max(base * (lift + 1) ** 2 + (width - base) * (1 - base), 0))
    return Estimate(lift, (lift + base - root) / (1 - base), (lift + base + root) / (1 - base))
