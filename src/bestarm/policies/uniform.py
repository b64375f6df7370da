from dataclasses import dataclass

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.core.tally import Tally
from bestarm.policies.traits import Declared, Kind, Step, Traits


@dataclass(frozen=True)
class Uniform(Declared):
    """Send each visitor to an arm at random: an A/B test."""

    @property
    def traits(self) -> Traits:
        return Traits(Step(Kind.GREEDY, 1.0))

    def weights(self, tally: Tally) -> Floats:
        return np.full(tally.arm_visitors.shape, 1 / len(tally.arms))
