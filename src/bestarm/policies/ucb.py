from dataclasses import dataclass

import numpy as np

from bestarm.core.arrays import Floats, divide
from bestarm.core.errors import check_number
from bestarm.core.tally import Tally
from bestarm.policies.allocation import check_half_life, leaders
from bestarm.policies.traits import Declared, Kind, Step, Traits


@dataclass(frozen=True)
class UCB(Declared):
    """Take the arm with the highest mean + √(exploration · ln(all trials) / its trials).

    This is UCB1. Untried arms go first. For values the bonus is scaled by twice their standard
    deviation, which is at most 1 for a rate.
    """

    exploration: float = 2.0
    half_life: float | None = None

    def __post_init__(self) -> None:
        check_number(self.exploration, "exploration", 0)
        check_half_life(self.half_life)

    @property
    def traits(self) -> Traits:
        return Traits(Step(Kind.UCB, self.exploration), self.half_life)

    def weights(self, tally: Tally) -> Floats:
        tally = tally.faded(self.half_life)
        visitors = tally.arm_visitors
        boldness = self.exploration * np.log(np.maximum(visitors.sum(axis=-1, keepdims=True), 1))
        if not tally.is_rate:
            boldness = boldness * 4 * np.where(tally.grand_variance > 0, tally.grand_variance, 1)
        bounds = tally.mean + np.sqrt(divide(boldness, np.maximum(visitors, 1e-100)))
        return leaders(np.where(visitors > 0, bounds, np.inf))
