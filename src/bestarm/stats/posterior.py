"""Beta posteriors of conversion rates."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import betaincinv

from bestarm.arrays import Floats, Seed
from bestarm.errors import InputError, check_number, check_whole
from bestarm.result import UNLISTED, Result
from bestarm.stats.inputs import as_generator, labels_of
from bestarm.stats.ranking import rank_betas
from bestarm.tally import Tally


@dataclass(frozen=True, eq=False)
class Posterior(Result):
    """What to believe about each arm's rate.

    Attributes:
        prob_best: The chance that each arm has the best rate.
        prob_beats: The chance, at [i, j], that arm i is better than arm j.
        expected_loss: How much rate is given up, on average, by choosing each arm.
    """

    arms: tuple[str, ...]
    mean: Floats
    prob_best: Floats
    prob_beats: Floats
    expected_loss: Floats
    shapes: Floats = field(repr=False, metadata=UNLISTED)

    def interval(self, confidence_level: float = 0.95) -> Floats:
        """Return each arm's equal-tailed credible interval, as a row of (low, high)."""
        tail = (1 - check_number(confidence_level, "confidence_level", 0, 1, ends=False)) / 2
        bounds: Floats = betaincinv(*self.shapes[:, :, None], [tail, 1 - tail])
        return bounds

    def sample(self, n: int, rng: Seed = None) -> Floats:
        """Draw `n` rows of rates, with a column per arm."""
        a, b = self.shapes
        return as_generator(rng).beta(a, b, (check_whole(n, "n"), len(a)))


def posterior(
    conversions: Any,
    visitors: Any,
    *,
    prior: tuple[float, float] = (1, 1),
    lower_is_better: bool = False,
) -> Posterior:
    """Compare conversion rates under independent Beta priors, by integration.

    Args:
        conversions: One count per arm. A pandas index names the arms.
        visitors: One count per arm.
        prior: The Beta prior's two shapes: conversions and misses assumed in advance.
        lower_is_better: Whether the best arm is the one with the lowest rate.

    Examples:
        >>> posterior([800, 830], [1000, 1000]).prob_best.round(6).tolist()
        [0.042164, 0.957836]
    """
    tally = Tally.from_counts(conversions, visitors, labels_of(conversions)).pooled
    if not tally.arms:
        raise InputError("There are no arms. Give one count per arm, such as [14, 8].")
    shapes = np.vstack([tally.total, tally.visitors - tally.total]) + check_prior(prior)[:, None]
    a, b = shapes
    ranks = rank_betas(a, b, lower_is_better)
    return Posterior(
        tally.arms, a / (a + b), ranks.prob_best, ranks.prob_beats, ranks.expected_loss, shapes
    )


def check_prior(prior: Any) -> Floats:
    if not hasattr(prior, "__len__") or len(prior) != 2:
        raise InputError(f"prior is {prior!r}. Give the two shapes of a Beta, such as (1, 1).")
    return np.array([check_number(shape, "A shape of the prior", 0.01, 1e12) for shape in prior])
