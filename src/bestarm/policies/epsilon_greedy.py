from dataclasses import dataclass

from bestarm.core.arrays import Floats
from bestarm.core.errors import check_number
from bestarm.core.tally import Tally
from bestarm.policies.allocation import check_half_life, leaders, mixed_with_even
from bestarm.policies.traits import Declared, Kind, Step, Traits


@dataclass(frozen=True)
class EpsilonGreedy(Declared):
    """Spread `epsilon` of the traffic evenly; the arms with the best mean share the rest.

    An `epsilon` of 1 is an A/B test, and 0 is greedy. An untried arm has a mean of 0.

    Examples:
        >>> EpsilonGreedy(0.15).weights(Tally.from_counts([9, 1, 1], [20] * 3)).round(2).tolist()
        [0.9, 0.05, 0.05]
    """

    epsilon: float = 0.1
    half_life: float | None = None

    def __post_init__(self) -> None:
        check_number(self.epsilon, "epsilon", 0, 1)
        check_half_life(self.half_life)

    @property
    def traits(self) -> Traits:
        return Traits(Step(Kind.GREEDY, self.epsilon), self.half_life)

    def weights(self, tally: Tally) -> Floats:
        return mixed_with_even(leaders(tally.faded(self.half_life).mean), self.epsilon)
