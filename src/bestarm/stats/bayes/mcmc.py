"""Posterior draws by PyMC."""

import logging
from typing import NamedTuple

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.core.errors import MissingExtra

_CHAINS = 4


class Chains(NamedTuple):
    draws: Floats  # (draws, arms)
    r_hat: Floats
    effective_sample_size: Floats


def sample_rates(
    conversions: Floats,
    visitors: Floats,
    prior: Floats,
    hierarchical: bool,
    draws: int,
    rng: "np.random.Generator",
) -> Chains:
    try:
        import arviz
        import pymc
        import xarray
    except ImportError as error:
        raise MissingExtra("MCMC", "mcmc") from error

    hits, trials = conversions.astype(np.int64), visitors.astype(np.int64)
    logger = logging.getLogger("pymc")
    level = logger.level
    with pymc.Model():
        if hierarchical:
            # The arms' own rates are integrated out: with them, the sampler sticks in a funnel.
            centre = pymc.Beta("centre", *prior)
            spread = pymc.HalfNormal("spread", 0.5)  # about the standard deviation of the log odds
            a, b = _shapes(centre, spread)
            pymc.BetaBinomial("seen", n=trials, alpha=a, beta=b, observed=hits)
        else:
            start = (conversions + prior[0]) / (visitors + prior.sum())
            rates = pymc.Beta("rates", *prior, shape=len(hits), initval=start)
            pymc.Binomial("seen", trials, rates, observed=hits)
        logger.setLevel(logging.WARNING)
        try:
            found = pymc.sample(
                -(-draws // _CHAINS),
                chains=_CHAINS,
                cores=1,
                target_accept=0.9,
                random_seed=int(rng.integers(2**31)),
                progressbar=False,
                compute_convergence_checks=False,
            ).posterior
        finally:
            logger.setLevel(level)
    if hierarchical:
        a, b = _shapes(found["centre"].values[..., None], found["spread"].values[..., None])
        chains = rng.beta(a + conversions, b + visitors - conversions)
    else:
        chains = found["rates"].values
    dataset = xarray.Dataset({"rates": (("chain", "draw", "arm"), chains)})
    r_hat, size = (measure(dataset)["rates"].values for measure in (arviz.rhat, arviz.ess))
    return Chains(chains.reshape(-1, len(hits)), r_hat, size)


def _shapes(centre: Floats, spread: Floats) -> tuple[Floats, Floats]:
    variance = spread**2 + 1e-6
    return 1 / (variance * (1 - centre)), 1 / (variance * centre)
