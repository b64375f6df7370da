"""The 2×2 table [[a, b], [c, d]]: with its margins fixed, `a` is hypergeometric."""

import math

import numpy as np

from bestarm.core.arrays import Floats

# Log-probabilities closer than this are tied; rounding stays far below it.
TIE = 1e-9
NEGLIGIBLE = 40.0  # e⁻⁴⁰ of a sum changes none of its digits
UNDERFLOW = 760.0


def reach(variance: float, cost: float) -> int:
    """Bound how far from its mode a count gets before its log-probability falls by `cost`."""
    return int(cost / 3 + math.sqrt(cost * cost / 9 + 2 * cost * variance)) + 2


def log_weights(a: float, b: float, c: float, d: float) -> tuple[Floats, int]:
    """Return log-probabilities around the mode, which gets 0, and the position of `a`.

    They are sums of log ratios: differences of log-gamma lose digits on large counts.
    An `a` whose probability underflows is moved in to the end of the range.
    """
    row, column, n = a + b, a + c, a + b + c + d
    mode = (row + 1) * (column + 1) // (n + 2)
    variance = row * column * (n - row) * (n - column) / max(n * n * (n - 1), 1)
    far = min(abs(a - mode) + reach(variance, NEGLIGIBLE), reach(variance, UNDERFLOW))
    low, high = max(a - d, 0, mode - 2 * far), min(row, column, mode + 2 * far)
    x = np.arange(low, high)
    steps = np.log((row - x) * (column - x) / ((x + 1) * (x + (d - a + 1))))
    peak = int(mode - low)
    logs = np.concatenate([-steps[:peak][::-1].cumsum()[::-1], [0.0], steps[peak:].cumsum()])
    return logs, int(min(max(a, low), high) - low)


def tails(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """Return the chances of an `a` at most, and at least, the observed one."""
    logs, at = log_weights(a, b, c, d)
    weights = np.exp(logs)
    below, here, above = weights[:at].sum(), weights[at], weights[at + 1 :].sum()
    whole = below + here + above
    return float((below + here) / whole), min(float((here + above) / whole), 1.0)


def two_sided(a: float, b: float, c: float, d: float) -> float:
    logs, at = log_weights(a, b, c, d)
    weights = np.exp(logs)
    return min(float(weights[logs <= logs[at] + TIE].sum() / weights.sum()), 1.0)
