from dataclasses import dataclass

from bestarm.core.arrays import Floats
from bestarm.core.errors import check_number
from bestarm.core.tally import Tally
from bestarm.policies.allocation import check_half_life, mixed_with_even
from bestarm.policies.effects import effects_of
from bestarm.policies.traits import Declared, Traits
from bestarm.stats.bayes.ranking import COARSE, rank_gammas

_NARROWING = 0.7  # Thompson sampling explores more than pays


@dataclass(frozen=True)
class Earn(Declared):
    """Get the most conversions: P(best) under narrowed posteriors of the period model.

    It loses less than Thompson on average, more in its worst runs, and seldom reaches a verdict.
    `spread` of the traffic is split evenly.
    """

    spread: float = 0.01
    half_life: float | None = None

    def __post_init__(self) -> None:
        check_number(self.spread, "spread", 0, 1)
        check_half_life(self.half_life)

    @property
    def traits(self) -> Traits:
        return Traits(half_life=self.half_life)

    def weights(self, tally: Tally) -> Floats:
        shape, rate, *_ = effects_of(tally.faded(self.half_life))
        ranking = rank_gammas(shape / _NARROWING**2, rate / _NARROWING**2, nodes=COARSE)
        return mixed_with_even(ranking.prob_best, self.spread)
