"""What a test that was randomized in clusters amounts to, in independent values."""

import numpy as np

from bestarm.core.arrays import Floats, divide
from bestarm.core.clusters import Clusters
from bestarm.core.moments import Moments
from bestarm.core.tally import Tally
from bestarm.stats.classical.jackknife import as_independent


def independent_arms(tally: Tally, clusters: Clusters, split_moved: bool) -> Moments:
    """Clusters never make an arm's mean surer than its units alone would."""
    weights = _cohort_weights(tally, clusters) if split_moved else 1.0
    units, totals, _ = clusters.cells.moments
    arms = as_independent(
        weights * units, weights * totals, weights * clusters.sizes, clusters.arm, len(tally.arms)
    )
    visitors, _, squares = tally.pooled.moments.at(0)
    least_variance = divide(squares, visitors * (visitors - 1))
    least_squares = least_variance * arms.visitors * (arms.visitors - 1)
    return arms._replace(squares=np.maximum(arms.squares, least_squares))


def _cohort_weights(tally: Tally, clusters: Clusters) -> Floats:
    """Give the clusters that began in one period the same weight in every arm."""
    sizes = np.zeros(tally.visitors.shape)
    np.add.at(sizes, (clusters.period, clusters.arm), clusters.sizes)
    common = divide(1.0, divide(1.0, sizes).sum(axis=1)) * sizes.all(axis=1)
    weights: Floats = divide(common[:, None], sizes)[clusters.period, clusters.arm]
    return weights
