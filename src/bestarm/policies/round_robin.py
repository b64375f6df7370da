from dataclasses import dataclass

from bestarm.arrays import Floats
from bestarm.policies.allocation import Kind, Step, leaders
from bestarm.tally import Tally


@dataclass(frozen=True)
class RoundRobin:
    """Give the next trial to an arm that has had the fewest, for an exactly even split."""

    step = Step(Kind.FEWEST)

    def weights(self, tally: Tally) -> Floats:
        return leaders(-tally.arm_visitors)
