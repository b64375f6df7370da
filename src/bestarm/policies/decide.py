from dataclasses import dataclass

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.core.errors import check_number
from bestarm.core.tally import Tally
from bestarm.policies.allocation import check_half_life, mixed_with_even
from bestarm.policies.effects import effects_of
from bestarm.policies.traits import Declared, Traits
from bestarm.stats.bayes.ranking import COARSE, rank_gammas


@dataclass(frozen=True)
class Decide(Declared):
    """Reach a verdict early: favour the arms likeliest to be the best or the second best.

    Arms that the sequential rule drops get no traffic. `spread` of the traffic is split evenly
    over the rest. With two arms it stays at 50/50.
    """

    spread: float = 0.1
    half_life: float | None = None

    def __post_init__(self) -> None:
        check_number(self.spread, "spread", 0, 1)
        check_half_life(self.half_life)

    @property
    def traits(self) -> Traits:
        return Traits(half_life=self.half_life, drops_arms=True)

    def weights(self, tally: Tally) -> Floats:
        if len(tally.arms) <= 2:
            return np.full(tally.arm_visitors.shape, 1 / len(tally.arms))
        shape, rate, *_ = effects_of(tally.faded(self.half_life))
        ranking = rank_gammas(shape, rate, nodes=COARSE)
        return mixed_with_even((ranking.prob_best + ranking.prob_second) / 2, self.spread)
