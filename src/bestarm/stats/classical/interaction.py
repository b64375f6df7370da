"""Whether arms' lifts differ between segments."""

import numpy as np
from scipy.special import chdtrc

from bestarm.core.arrays import Floats, divide
from bestarm.stats.classical.chi_square import Pearson

_FEWEST_EVENTS, _FEWEST_VISITORS = 5, 20


def lifts_differ(visitors: Floats, mean: Floats, squares: Floats, is_rate: bool) -> Pearson:
    """Fit mean = segment's level × arm's lift, and test what is left over. Rows are segments.

    Segments that convert at different rates, with the same relative lift, do not differ. Means
    that are not all positive have no relative lift, so their differences are compared instead.
    """
    everyone = visitors.sum(axis=1, keepdims=True)
    level = divide((visitors * mean).sum(axis=1, keepdims=True), everyone)
    variance = divide(
        squares.sum(axis=1, keepdims=True), everyone - (visitors > 0).sum(axis=1, keepdims=True)
    )
    relative = bool((level[everyone >= _FEWEST_VISITORS] >= 0).all())
    events = visitors * (np.minimum(level, 1 - level) if is_rate else divide(level**2, variance))
    # The curve does not hold for a cell that expects only a few conversions or sales.
    kept = (
        (visitors >= _FEWEST_VISITORS)
        & (variance > 0)
        & ((events >= _FEWEST_EVENTS) | (not relative))
    )
    if not is_rate and relative:
        kept |= (visitors >= _FEWEST_EVENTS * 1000) & (variance > 0) & (level > 0)
    rows, columns = kept.nonzero()
    design = np.hstack([np.eye(kept.shape[0])[rows], np.eye(kept.shape[1])[columns]])
    dof = rows.size - (int(np.linalg.matrix_rank(design)) if rows.size else 0)
    if dof == 0:
        return Pearson(0.0, 1.0, 0)
    n, seen, base, spread = visitors[kept], mean[kept], level[rows, 0], variance[rows, 0]
    fitted = base
    for _ in range(30):
        if is_rate:
            weights = n / (fitted * (1 - fitted))
        else:  # more buyers and higher prices scale the variance differently; take the larger
            scale = fitted / base if relative else np.ones_like(base)
            weights = n / (spread * np.maximum(scale, scale**2))
        statistic = float(weights @ (seen - fitted) ** 2)
        root = np.sqrt(weights) * (fitted if relative else 1)
        step = (
            design @ np.linalg.lstsq(design * root[:, None], np.sqrt(weights) * (seen - fitted))[0]
        )
        if np.abs(step * root).max() < 1e-4:
            break
        fitted = fitted * np.exp(step.clip(-1, 1)) if relative else fitted + step
        fitted = fitted.clip(1e-12, 1 - 1e-9) if is_rate else fitted
    return Pearson(statistic, float(chdtrc(dof, statistic)), dof)
