"""A model that separates arms from periods, so that good days flatter no arm.

Scaled totals are Poisson(visitors × period effect × arm effect), with Gamma priors.
"""

from typing import NamedTuple

import numpy as np

from bestarm.arrays import Floats, divide
from bestarm.tally import Tally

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


def arm_effects(tally: Tally) -> ArmEffects:
    n, counts = tally.visitors, tally.total
    mean, shift = tally.grand_mean, np.zeros_like(tally.grand_mean)
    if not tally.is_rate:
        lowest_mean = divide(counts, n).min(axis=(-2, -1), initial=0)[..., None]
        lowest = tally.cells.lowest[..., 0].min(axis=(-2, -1), initial=0)[..., None]
        shift = np.where(lowest_mean < 0, -np.minimum(lowest_mean, lowest), 0)
        mean, counts = mean + shift, np.maximum(counts + shift[..., None] * n, 0)
    # Where the mean or the variance is 0, the counts vanish and the prior remains.
    scale = divide(mean, tally.grand_variance)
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
    visitors = tally.arm_visitors
    unit = divide(
        mean * visitors.sum(axis=-1, keepdims=True), np.vecdot(visitors, shape / rate)[..., None]
    )
    return ArmEffects(shape, rate, unit, shift)


def _over_arms(cells: Floats, weights: Floats | float) -> Floats:
    column = np.broadcast_to(weights, (*cells.shape[:-2], cells.shape[-1]))[..., None]
    sums: Floats = (cells @ np.ascontiguousarray(column))[..., 0]
    return sums
