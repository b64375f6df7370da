"""How large real lifts are, and how much of a measured one is likely to last.

Real log-lifts are taken as normal about zero, with the standard deviation `spread`.
"""

import math

import numpy as np
from scipy.special import ndtr

from bestarm.core.arrays import Floats

DEFAULT_SPREAD = 0.35
_SPREADS = np.geomspace(1e-5, 2, 300)


def lasting_lift(lift: float | None, error: float | None, spread: float) -> float | None:
    """`error` is the standard error of the log-lift. The result lies between zero and `lift`."""
    if lift is None or error is None or lift <= -1:
        return None
    shrunk = math.expm1(math.log1p(lift) * spread**2 / (spread**2 + error**2))
    return math.copysign(min(abs(shrunk), abs(lift)), lift)


def spread_of(log_lifts: Floats, errors: Floats) -> float:
    """Return the spread's posterior median under a flat prior, which is never zero."""
    squares, variances = log_lifts**2, errors**2
    logs = np.array([_log_likelihood(squares, variances + spread**2) for spread in _SPREADS])
    weights = np.exp(logs - logs.max()) * _SPREADS  # the grid is even in logs
    below = (weights.cumsum() - weights / 2) / weights.sum()
    return float(np.interp(0.5, below, _SPREADS))


def _log_likelihood(squares: Floats, variances: Floats) -> float:
    return -float((squares / variances + np.log(variances)).sum()) / 2


def share_without_effect(log_lifts: Floats, errors: Floats) -> float:
    """Storey's estimate: of lifts that are really zero, half have a p-value above one half."""
    pvalues = 2 * ndtr(-np.abs(log_lifts) / errors)
    return min(2 * (1 + int((pvalues > 0.5).sum())) / pvalues.size, 1.0)


def chance_of(lift: float, spread: float) -> float:
    """The chance that a variant's real lift is this large or larger, in its direction."""
    return float(ndtr(-abs(math.log1p(lift)) / spread)) if lift > -1 else 0.0
