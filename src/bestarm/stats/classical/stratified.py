"""Rates compared within periods, by each period's z, weighted by the root of all its visitors.

Those weights do not depend on the split, so a split that followed the results does no harm.
"""

import math

import numpy as np

from bestarm.core.arrays import Floats, divide, pairs
from bestarm.stats.bisection import last_rejected
from bestarm.stats.classical.intervals import WIDEST_LOG_RATIO, Estimate
from bestarm.stats.classical.pairwise import pooled_z


def z_of_pairs(conversions: Floats, visitors: Floats) -> Floats:
    """Return, at [i, j], the z of arm i over arm j. The arguments have a row for each period."""
    arms = visitors.shape[1]
    weighted, weight = np.zeros((2, arms, arms))
    for s, n, joined in zip(conversions, visitors, visitors.cumsum(axis=0) > 0, strict=True):
        (s_i, s_j), (n_i, n_j) = pairs(s), pairs(n)
        weighted += np.sqrt(n.sum()) * pooled_z(s_i, n_i, s_j, n_j)
        weight += n.sum() * np.outer(joined, joined)
    return divide(weighted, np.sqrt(weight))


def rate_lift(conversions: Floats, visitors: Floats, i: int, j: int, critical: float) -> Estimate:
    """Estimate rate_i / rate_j − 1. The range holds the ratios whose z is within ±`critical`."""
    have_joined = (visitors[:, [i, j]].cumsum(axis=0) > 0).all(axis=1)
    sizes = visitors.sum(axis=1) * have_joined
    weights = np.sqrt(sizes / sizes.sum())
    counts = conversions[:, i], visitors[:, i], conversions[:, j], visitors[:, j]

    def lift_at(z: float) -> float:
        def rejects(log_ratio: float) -> bool:
            return bool(weights @ _score_z(*counts, math.exp(log_ratio)) > z)

        if rejects(WIDEST_LOG_RATIO):
            return math.inf
        return math.expm1(last_rejected(rejects, WIDEST_LOG_RATIO))

    share_a_conversion = (counts[0] + counts[2]) @ (counts[1] * counts[3]) > 0
    value = lift_at(0) if share_a_conversion else math.nan
    return Estimate(value, lift_at(critical), lift_at(-critical))


def _score_z(s_i: Floats, n_i: Floats, s_j: Floats, n_j: Floats, ratio: float) -> Floats:
    """Koopman's z for rate_i = ratio × rate_j. At a ratio of 1 it is the pooled z."""
    linear = ratio * (n_i + s_j) + s_i + n_j
    root = np.sqrt(np.maximum(linear**2 - 4 * ratio * (n_i + n_j) * (s_i + s_j), 0))
    rate_j = divide(2 * (s_i + s_j), linear + root)
    rate_i = ratio * rate_j
    variance = n_j * rate_i * (1 - rate_i) + n_i * ratio**2 * rate_j * (1 - rate_j)
    return divide(s_i * n_j - ratio * s_j * n_i, np.sqrt(np.maximum(variance * n_i * n_j, 0)))
