from dataclasses import dataclass

from bestarm.core.arrays import Floats
from bestarm.core.tally import Tally
from bestarm.policies.allocation import leaders
from bestarm.policies.traits import Declared, Kind, Step, Traits


@dataclass(frozen=True)
class RoundRobin(Declared):
    """Give the next trial to an arm that has had the fewest, for an exactly even split."""

    @property
    def traits(self) -> Traits:
        return Traits(Step(Kind.FEWEST))

    def weights(self, tally: Tally) -> Floats:
        return leaders(-tally.arm_visitors)
