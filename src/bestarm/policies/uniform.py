from dataclasses import dataclass

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.core.tally import Tally
from bestarm.policies.allocation import Kind, Step


@dataclass(frozen=True)
class Uniform:
    """Send each visitor to an arm at random: an A/B test."""

    step = Step(Kind.GREEDY, 1.0)

    def weights(self, tally: Tally) -> Floats:
        return np.full(tally.arm_visitors.shape, 1 / len(tally.arms))
