"""The odds ratio of a 2×2 table, given its margins."""

import math
from collections.abc import Callable

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.stats.classical.intervals import Estimate
from bestarm.stats.exact.hypergeometric import reach


def odds_ratio(counts: Floats, alternative: str, confidence_level: float) -> Estimate:
    """Return the conditional maximum likelihood estimate, and Cornfield's exact interval."""
    from scipy.optimize import brentq

    (a, b), (c, d) = counts.tolist()
    far = 2 * reach(min(a, b, c, d) + 1, 50)
    moves = np.arange(-min(a, d, far), min(b, c, far) + 1)
    if moves.size == 1:
        return Estimate(math.nan, 0.0, math.inf)
    guess = math.log((a + 0.5) * (d + 0.5) / ((b + 0.5) * (c + 0.5)))
    m = moves[:-1]
    logs = np.append(0, (np.log((b - m) * (c - m) / ((a + m + 1) * (d + m + 1))) + guess).cumsum())
    span = 15 * math.sqrt(sum(1 / (cell + 0.5) for cell in (a, b, c, d)))

    def solve(excess: Callable[[Floats], float]) -> float:
        def at(shift: float) -> float:
            weights = np.exp((tilted := logs + shift * moves) - tilted.max())
            return excess(weights / weights.sum())

        return math.exp(guess + brentq(at, -2 * span, 2 * span, xtol=1e-13))

    tail = (1 - confidence_level) / (2 if alternative == "two-sided" else 1)
    can_fall, can_rise = moves[0] < 0, moves[-1] > 0
    return Estimate(
        solve(lambda p: float(p @ moves))
        if can_fall and can_rise
        else math.inf
        if can_fall
        else 0.0,
        solve(lambda p: p[moves >= 0].sum() - tail) if can_fall and alternative != "less" else 0.0,
        solve(lambda p: p[moves <= 0].sum() - tail)
        if can_rise and alternative != "greater"
        else math.inf,
    )
