"""Tables with three or more rows and columns."""

import math

import numpy as np
from scipy.special import gammaln

from bestarm.core.arrays import Floats
from bestarm.stats.exact.hypergeometric import TIE
from bestarm.stats.exact.two_by_k import SMALL_P, TAIL_DEPTH
from bestarm.stats.resampling.random_tables import log_factorials

_MOST_FLOORS = 3_000_000


def log_probability(counts: Floats) -> float:
    margins = gammaln(counts.sum(axis=0) + 1).sum() + gammaln(counts.sum(axis=1) + 1).sum()
    return float(margins - math.lgamma(counts.sum() + 1) - gammaln(counts + 1).sum())


def log_table_count(counts: Floats) -> float:
    """Bound the tables with these margins by the ways to share out every row but the largest."""

    def by_rows(counts: Floats) -> float:
        rows, parts = np.sort(counts.sum(axis=1))[:-1], counts.shape[1]
        return float((gammaln(rows + parts) - gammaln(rows + 1) - gammaln(parts)).sum())

    return min(by_rows(counts), by_rows(counts.T))


def exact(counts: Floats, budget: Floats) -> float | None:
    """Return the p-value, or None if it is beyond the budget. See `network_kernels.walk`."""
    whole = counts.astype(np.int64)
    rows, columns = whole.sum(axis=1), np.sort(whole.sum(axis=0))
    most = int(rows.max())
    if most.bit_length() * rows.size > 52 or most * columns.size > _MOST_FLOORS:
        return None
    from bestarm.stats.exact import network_kernels as network

    floors, shares = network.future_floors(columns, most)
    lf = log_factorials(most + 1)
    owns = lf - np.arange(most + 2) * np.log(columns)[:, None]
    observed = float(lf[whole].sum() - columns @ np.log(columns) - floors[0, rows].sum())
    line = observed - TIE - 1e-14 * float(lf[rows].sum())
    log_scale = log_probability(counts) + observed
    if line <= 0:
        return 1.0
    if observed > 650:
        return None
    for limit in (line, line + TAIL_DEPTH):
        weight = network.walk(
            rows, columns, (owns, floors, shares), line, limit, 1 << most.bit_length(), budget
        )
        if weight == network.OUT_OF_REACH:
            return None
        share = math.exp(log_scale + math.log(weight)) if weight else 0.0
        if limit == line and 1 - share > SMALL_P:
            return 1 - share
    return share
