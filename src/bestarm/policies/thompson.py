from dataclasses import dataclass

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.core.tally import Tally
from bestarm.policies.allocation import check_half_life, leaders
from bestarm.policies.traits import Declared, Kind, Step, Traits
from bestarm.stats.bayes.posterior import check_prior
from bestarm.stats.bayes.ranking import COARSE, FINE, rank_betas, rank_normals


@dataclass(frozen=True)
class Thompson(Declared):
    """Give each arm its chance of being the best: draw a rate for each, and take the highest.

    Rates are drawn from Beta(prior[0] + conversions, prior[1] + misses). Values are drawn from
    Normal(mean, σ²/n), with σ² over all arms, once each arm has had two trials.
    """

    prior: tuple[float, float] = (1.0, 1.0)
    half_life: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior", tuple(check_prior(self.prior).tolist()))
        check_half_life(self.half_life)

    @property
    def traits(self) -> Traits:
        return Traits(Step(Kind.THOMPSON, *self.prior), self.half_life, self.prior)

    def weights(self, tally: Tally) -> Floats:
        tally = tally.faded(self.half_life)
        visitors, total = tally.arm_visitors, tally.arm_total
        nodes = FINE if visitors.ndim == 1 else COARSE
        if tally.is_rate:
            misses = np.maximum(visitors - total, 0)
            return rank_betas(self.prior[0] + total, self.prior[1] + misses, nodes=nodes).prob_best
        scale = np.sqrt(tally.grand_variance / np.maximum(visitors, 1))
        drawn, new = rank_normals(tally.mean, scale, nodes=nodes).prob_best, visitors < 2
        shares: Floats = np.where(
            new.any(axis=-1, keepdims=True), leaders(new.astype(float)), drawn
        )
        return shares
