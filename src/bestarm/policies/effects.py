"""What a tally says about each arm, once good and bad periods are allowed for."""

import numpy as np

from bestarm.core.arrays import divide
from bestarm.core.tally import Tally
from bestarm.stats.bayes.period_model import ArmEffects, arm_effects


def effects_of(tally: Tally) -> ArmEffects:
    shift = np.zeros_like(tally.grand_mean)
    if not tally.is_rate:
        lowest_mean = divide(tally.total, tally.visitors).min(axis=(-2, -1), initial=0)[..., None]
        lowest = tally.cells.lowest[..., 0].min(axis=(-2, -1), initial=0)[..., None]
        shift = np.where(lowest_mean < 0, -np.minimum(lowest_mean, lowest), 0)
    return arm_effects(tally.visitors, tally.total, tally.grand_mean, tally.grand_variance, shift)
