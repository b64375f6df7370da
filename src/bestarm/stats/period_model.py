"""A model that separates arms from periods, so that good days flatter no arm.

Scaled totals are Poisson(visitors × period effect × arm effect), with Gamma priors.
"""

from typing import NamedTuple

import numpy as np

from bestarm.arrays import Floats
from bestarm.tally import Tally

PRIOR = 16.0  # arms usually differ by about a quarter
_MAX_ROUNDS = 100


class ArmEffects(NamedTuple):
    """Gamma posteriors of the arms' effects, which average 1."""

    shape: Floats
    rate: Floats
    unit: float  # the outcome that an effect of 1 stands for
    shift: float  # what was added to all values to make them positive

    @property
    def mean(self) -> Floats:
        return self.shape / self.rate


def arm_effects(tally: Tally) -> ArmEffects:
    n, total = tally.visitors, tally.total
    prior = np.full(n.shape[1], PRIOR)
    if (everyone := n.sum()) == 0:
        return ArmEffects(prior, prior, 0.0, 0.0)
    mean = total.sum() / everyone
    if tally.is_rate:
        variance, shift = mean * (1 - mean), 0.0
    else:
        means = total[n > 0] / n[n > 0]
        variance = (tally.squares.sum() + n[n > 0] @ (means - mean) ** 2) / everyone
        lowest = min(means.min(), tally.cells.lowest[..., 0].min())
        shift = -lowest if means.min() < 0 else 0.0
    mean += shift
    if mean <= 0 or variance <= 0:
        return ArmEffects(prior, prior, float(mean), float(shift))

    counts = np.maximum(total + shift * n, 0) * (mean / variance)
    shape, period_counts, all_counts = PRIOR + counts.sum(axis=0), counts.sum(axis=1), counts.sum()
    effects = np.ones_like(shape)
    for _ in range(_MAX_ROUNDS):
        exposure = n @ effects
        # The pull towards the overall level lets a period of one trial teach something.
        levels = (PRIOR + period_counts) / (PRIOR * exposure.sum() / all_counts + exposure)
        rate = PRIOR + levels @ n
        previous, effects = effects, shape / rate
        effects *= effects.size / effects.sum()
        if ((effects / previous - 1) ** 2) @ shape < 1e-6:  # a thousandth of a standard deviation
            break
    return ArmEffects(shape, rate, float(mean), float(shift))
