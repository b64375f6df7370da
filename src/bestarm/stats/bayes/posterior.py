"""Beta posteriors of conversion rates."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import betaincinv

from bestarm.core.arms import checked_counts
from bestarm.core.arrays import Floats, Seed
from bestarm.core.errors import InputError, check_choice, check_number, check_whole
from bestarm.core.result import UNLISTED, Result
from bestarm.stats.bayes.mcmc import Chains, sample_rates
from bestarm.stats.bayes.ranking import rank_betas
from bestarm.stats.inputs import aligned, as_generator, labels_of


@dataclass(frozen=True, eq=False)
class Posterior(Result):
    """What to believe about each arm's rate.

    Attributes:
        prob_best: The chance that each arm has the best rate.
        prob_beats: The chance, at [i, j], that arm i is better than arm j.
        expected_loss: How much rate is given up, on average, by choosing each arm.
        r_hat: From MCMC, for each arm: above 1.01, the chains disagree, so draw more.
        effective_sample_size: From MCMC, for each arm: how many independent draws they are worth.
    """

    arms: tuple[str, ...]
    mean: Floats
    prob_best: Floats
    prob_beats: Floats
    expected_loss: Floats
    method: str = "exact"
    r_hat: Floats | None = None
    effective_sample_size: Floats | None = None
    shapes: Floats | None = field(default=None, repr=False, metadata=UNLISTED)
    draws: Floats | None = field(default=None, repr=False, metadata=UNLISTED)

    def interval(self, confidence_level: float = 0.95) -> Floats:
        """Return each arm's equal-tailed credible interval, as a row of (low, high)."""
        tail = (1 - check_number(confidence_level, "confidence_level", 0, 1, ends=False)) / 2
        if self.shapes is None:
            return np.quantile(np.asarray(self.draws), [tail, 1 - tail], axis=0).T
        bounds: Floats = betaincinv(*self.shapes[:, :, None], [tail, 1 - tail])
        return bounds

    def sample(self, n: int, rng: Seed = None) -> Floats:
        """Draw `n` rows of rates, with a column per arm."""
        if self.shapes is None:
            return as_generator(rng).choice(np.asarray(self.draws), check_whole(n, "n"))
        a, b = self.shapes
        return as_generator(rng).beta(a, b, (check_whole(n, "n"), len(a)))


def posterior(
    conversions: Any,
    visitors: Any,
    *,
    prior: tuple[float, float] = (1, 1),
    lower_is_better: bool = False,
    method: str = "exact",
    hierarchical: bool = False,
    n_draws: int = 4000,
    rng: Seed = None,
) -> Posterior:
    """Compare conversion rates under Beta priors.

    Args:
        conversions: One count per arm. A pandas index names the arms.
        visitors: One count per arm.
        prior: The Beta prior's two shapes: conversions and misses assumed in advance.
        lower_is_better: Whether the best arm is the one with the lowest rate.
        method: "exact" integrates. "mcmc" samples with PyMC, which the extra `mcmc` installs.
        hierarchical: With MCMC, learn from all arms how far apart they are, and pull each towards
            their centre, to which `prior` then applies.
        n_draws: How many draws MCMC keeps, over four chains.
        rng: A seed or a Generator, for MCMC.

    Examples:
        >>> posterior([800, 830], [1000, 1000]).prob_best.round(6).tolist()
        [0.042164, 0.957836]
    """
    labels = labels_of(conversions)
    arms, converted, seen = checked_counts(
        aligned(conversions, labels, "conversions"), aligned(visitors, labels, "visitors"), labels
    )
    if not arms:
        raise InputError("There are no arms. Give one count per arm, such as [14, 8].")
    converted, seen = converted.sum(axis=0), seen.sum(axis=0)
    if check_choice(method, "method", ("exact", "mcmc")) == "mcmc":
        draws = check_whole(n_draws, "n_draws", 100, 10**7)
        generator = as_generator(rng)
        chains = sample_rates(converted, seen, check_prior(prior), hierarchical, draws, generator)
        return _of_chains(arms, chains, lower_is_better)
    if hierarchical:
        raise InputError("The hierarchical model has no closed form. Add method='mcmc'.")
    shapes = np.vstack([converted, seen - converted]) + check_prior(prior)[:, None]
    a, b = shapes
    ranks = rank_betas(a, b, lower_is_better)
    return Posterior(
        arms,
        a / (a + b),
        ranks.prob_best,
        ranks.prob_beats,
        ranks.expected_loss,
        shapes=shapes,
    )


def _of_chains(arms: tuple[str, ...], chains: Chains, lower_is_better: bool) -> Posterior:
    merit = -chains.draws if lower_is_better else chains.draws
    beats = np.array([(own[:, None] > merit).mean(axis=0) for own in merit.T])
    np.fill_diagonal(beats, 0.5)
    return Posterior(
        arms,
        chains.draws.mean(axis=0),
        np.bincount(merit.argmax(axis=1), minlength=len(arms)) / len(merit),
        beats,
        merit.max(axis=1).mean() - merit.mean(axis=0),
        "mcmc",
        chains.r_hat,
        chains.effective_sample_size,
        draws=chains.draws,
    )


def check_prior(prior: Any) -> Floats:
    if not hasattr(prior, "__len__") or len(prior) != 2:
        raise InputError(f"prior is {prior!r}. Give the two shapes of a Beta, such as (1, 1).")
    return np.array([check_number(shape, "A shape of the prior", 0.01, 1e12) for shape in prior])
