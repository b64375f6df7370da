"""What a test that was randomized in clusters amounts to, in independent values."""

import numpy as np

from bestarm.core.arrays import Floats, divide
from bestarm.core.clusters import Clusters
from bestarm.core.moments import Moments
from bestarm.core.tally import Tally
from bestarm.stats.classical.jackknife import Jackknife


def independent_arms(tally: Tally, clusters: Clusters, split_moved: bool, paired: bool) -> Moments:
    """Clusters never make an arm's mean surer than its units alone would.

    `paired` values are for comparing arms: what a cluster does to all of them alike drops out.
    """
    weights = _cohort_weights(tally, clusters) if split_moved else 1.0
    units, totals, _ = clusters.cells.moments
    jackknife = Jackknife(
        weights * units, weights * totals, weights * clusters.sizes, clusters.arm, len(tally.arms)
    )
    arms = jackknife.as_independent()
    count, variance = arms.visitors, divide(arms.squares, arms.visitors * (arms.visitors - 1))
    if paired and clusters.mixed:
        pairing = jackknife.pairing(clusters.number)
        count = np.where(count > 1, 1 + (count - 1) * pairing.dof, count)
        variance = variance * pairing.variance
    visitors, _, squares = tally.pooled.moments.at(0)
    variance = np.maximum(variance, divide(squares, visitors * (visitors - 1)))
    return Moments(count, count * arms.mean, variance * count * (count - 1))


def _cohort_weights(tally: Tally, clusters: Clusters) -> Floats:
    """Give the clusters that began in one period the same weight in every arm."""
    sizes = np.zeros(tally.visitors.shape)
    np.add.at(sizes, (clusters.period, clusters.arm), clusters.sizes)
    common = divide(1.0, divide(1.0, sizes).sum(axis=1)) * sizes.all(axis=1)
    weights: Floats = divide(common[:, None], sizes)[clusters.period, clusters.arm]
    return weights
