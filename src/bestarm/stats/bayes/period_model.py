"""A model that separates arms from periods, so that good days flatter no arm.

Scaled totals are Poisson(visitors × period effect × arm effect), with Gamma priors.
"""

from typing import NamedTuple

import numpy as np

from bestarm.core.arrays import Floats, divide

PRIOR = 16.0  # arms usually differ by about a quarter
_MAX_ROUNDS = 100
_SETTLED = 1e-5  # the square of the last step, in standard deviations


class ArmEffects(NamedTuple):
    """Gamma posteriors of the arms' effects, which average 1."""

    shape: Floats
    rate: Floats
    unit: Floats  # the outcome that an effect of 1 stands for
    shift: Floats  # what was added to all values to make them positive

    @property
    def mean(self) -> Floats:
        return self.shape / self.rate


def arm_effects(
    n: Floats, totals: Floats, mean: Floats, variance: Floats, shift: Floats
) -> ArmEffects:
    """Fit visitors `n` and their `totals`, which have a row per period and a column per arm.

    `mean` and `variance` are over all visitors. `shift` makes every total positive.
    """
    counts = np.maximum(totals + shift[..., None] * n, 0) if shift.any() else totals
    mean = mean + shift
    # Where the mean or the variance is 0, the counts vanish and the prior remains.
    scale = divide(mean, variance)
    shape, period_counts = PRIOR + scale * counts.sum(axis=-2), scale * _over_arms(counts, 1.0)
    pull = divide(PRIOR, period_counts.sum(axis=-1, keepdims=True))
    effects = np.ones_like(shape)
    for _ in range(_MAX_ROUNDS):
        exposure = _over_arms(n, effects)
        # The pull towards the overall level lets a period of one trial teach something.
        exposure += pull * exposure.sum(axis=-1, keepdims=True) + 1e-300
        levels = (PRIOR + period_counts) * (pull > 0) / exposure
        rate = PRIOR + (levels[..., None, :] @ n)[..., 0, :]
        previous, effects = effects, shape / rate
        effects *= effects.shape[-1] / effects.sum(axis=-1, keepdims=True)
        if np.vecdot((effects / previous - 1) ** 2, shape).max() < _SETTLED:
            break
    visitors = np.ones(n.shape[-2]) @ n
    unit = divide(
        mean * visitors.sum(axis=-1, keepdims=True), np.vecdot(visitors, shape / rate)[..., None]
    )
    return ArmEffects(shape, rate, unit, shift)


def _over_arms(cells: Floats, weights: Floats | float) -> Floats:
    column = np.broadcast_to(weights, (*cells.shape[:-2], cells.shape[-1]))[..., None]
    sums: Floats = (cells @ np.ascontiguousarray(column))[..., 0]
    return sums
