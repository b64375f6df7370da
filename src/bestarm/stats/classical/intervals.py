"""Confidence intervals for one look at a finished test."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from bestarm.core.arrays import Floats, divide
from bestarm.stats.classical.means import cautious_error


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


UNKNOWN = Estimate(math.nan, -math.inf, math.inf)


def wilson(conversions: Floats, visitors: Floats, alpha: float) -> tuple[Floats, Floats]:
    z = ndtri(1 - alpha / 2)
    half = z * np.sqrt(conversions * divide(visitors - conversions, visitors) + z * z / 4)
    centre, scale = conversions + z * z / 2, visitors + z * z
    low, high = (centre - half) / scale, (centre + half) / scale
    return np.where(conversions == 0, 0, low), np.where(conversions == visitors, 1, high)


def student(n: Floats, mean: Floats, squares: Floats, alpha: float) -> tuple[Floats, Floats]:
    half = stdtrit(np.maximum(n - 1, 1), 1 - alpha / 2) * np.sqrt(divide(squares, n * (n - 1)) + 0)
    half = np.where(n > 1, half, np.inf)
    return mean - half, mean + half


def rate_lift(s_i: float, n_i: float, s_j: float, n_j: float, alpha: float) -> Estimate:
    """Estimate rate_i / rate_j − 1, with Koopman's interval: it agrees with the pooled z-test."""
    if not (n_i and n_j):
        return UNKNOWN
    z_squared = float(ndtri(alpha / 2)) ** 2
    inverse = _lowest_ratio(s_j, n_j, s_i, n_i, z_squared)
    return Estimate(
        s_i * n_j / (n_i * s_j) - 1 if s_j else math.nan,
        _lowest_ratio(s_i, n_i, s_j, n_j, z_squared) - 1,
        1 / inverse - 1 if inverse else math.inf,
    )


def rate_difference(conversions: Floats, visitors: Floats, alpha: float) -> Estimate:
    """Estimate rate[0] − rate[1], with Newcombe's interval from the two Wilson intervals."""
    rates, (low, high) = conversions / visitors, wilson(conversions, visitors, alpha)
    gap = float(rates[0] - rates[1])
    below = math.hypot(rates[0] - low[0], high[1] - rates[1])
    above = math.hypot(high[0] - rates[0], rates[1] - low[1])
    return Estimate(gap, gap - below, gap + above)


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


def mean_difference(n: Floats, mean: Floats, squares: Floats, alpha: float) -> Estimate:
    """Estimate mean[0] − mean[1], with the standard error that the fixed rule uses."""
    error, dof = cautious_error(n[0], squares[0], n[1], squares[1])
    half = float(stdtrit(dof, 1 - alpha / 2) * error) or math.inf
    gap = float(mean[0] - mean[1])
    return Estimate(gap, gap - half, gap + half)


def mean_lift(n: Floats, mean: Floats, squares: Floats, alpha: float) -> Estimate:
    """Estimate mean[0] / mean[1] − 1 by Fieller's method, on the scale of `mean_difference`."""
    if mean[1] <= 0 or n[0] == 0:
        return UNKNOWN
    gap, _, high = mean_difference(n, mean, squares, alpha)
    lift, width = gap / float(mean[1]), ((high - gap) / float(mean[1])) ** 2
    if math.isinf(width):
        return UNKNOWN._replace(value=lift)
    variances = squares / (n * (n - 1))
    # What the pooled error adds to Welch's is shared out as the pooled one is.
    added = squares.sum() / (n.sum() - 2) - variances.sum() / (1 / n).sum()
    variances = variances + max(added, 0) / n
    base = width * float(variances[1] / variances.sum())
    if base >= 1:
        return UNKNOWN._replace(value=lift)  # the baseline itself could be zero
    root = math.sqrt(max(base * (lift + 1) ** 2 + (width - base) * (1 - base), 0))
    return Estimate(lift, (lift + base - root) / (1 - base), (lift + base + root) / (1 - base))
