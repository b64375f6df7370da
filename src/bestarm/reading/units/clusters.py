"""Add up the summaries of each cluster's units."""

import numpy as np

from bestarm.core.arrays import Ints
from bestarm.core.cells import Cells
from bestarm.core.clusters import Clusters
from bestarm.reading.clustering import Clustering
from bestarm.reading.runs import runs_of


def clusters_of(
    cells: Cells, cluster: Ints, arm: Ints, period: Ints, clustering: Clustering
) -> Clusters:
    """The arguments have an entry for each group of units."""
    has_units = cells.visitors > 0
    cells, cluster = cells.select(has_units), cluster[has_units]
    arm, period = arm[has_units], period[has_units]
    if clustering.are_runs:
        cluster, _ = runs_of(cluster, arm, cells.visitors)
    arms = int(arm.max(initial=0)) + 1
    pairs, entry = np.unique(cluster * arms + arm, return_inverse=True)
    first_period = np.full(len(pairs), period.max(initial=0))
    np.minimum.at(first_period, entry, period)
    combined = cells.combine(entry, (len(pairs),))
    return Clusters(
        noun=clustering.noun,
        cells=combined,
        arm=pairs % arms,
        period=first_period,
        sizes=combined.visitors,
        number=pairs // arms,
        are_runs=clustering.are_runs,
    )
