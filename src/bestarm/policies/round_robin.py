from dataclasses import dataclass

from bestarm.core.arrays import Floats
from bestarm.core.tally import Tally
from bestarm.policies.allocation import Kind, Step, leaders


@dataclass(frozen=True)
class RoundRobin:
    """Give the next trial to an arm that has had the fewest, for an exactly even split."""

    step = Step(Kind.FEWEST)

    def weights(self, tally: Tally) -> Floats:
        return leaders(-tally.arm_visitors)
