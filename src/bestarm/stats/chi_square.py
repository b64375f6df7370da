"""Pearson's chi-square test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc

from bestarm.arrays import Floats, divide
from bestarm.result import Result
from bestarm.stats.inputs import as_table


@dataclass(frozen=True)
class Pearson(Result):
    statistic: float
    pvalue: float
    dof: int


def chi_square(table: Any, correction: bool = False) -> Pearson:
    """Test whether the rows and columns of a table of counts are independent.

    Examples:
        >>> round(chi_square([[14, 8, 12], [986, 992, 988]]).pvalue, 4)
        0.4348
    """
    return independence(as_table(table).counts, correction)


def independence(counts: Floats, correction: bool = False) -> Pearson:
    rows, columns = counts.sum(axis=1), counts.sum(axis=0)
    dof = max(int(np.count_nonzero(rows)) - 1, 0) * max(int(np.count_nonzero(columns)) - 1, 0)
    expected = rows[:, None] * (columns / max(rows.sum(), 1))
    return _pearson(counts, expected, dof, correction and dof == 1)


def goodness_of_fit(counts: Floats, shares: Floats) -> Pearson:
    return _pearson(counts, counts.sum() * shares, int(np.count_nonzero(shares)) - 1)


def _pearson(counts: Floats, expected: Floats, dof: int, correction: bool = False) -> Pearson:
    gap = np.abs(counts - expected)
    if correction:
        gap = np.maximum(gap - 0.5, 0)  # Yates' half unit must not overshoot the gap
    statistic = float(divide(gap * gap, expected).sum()) if dof else 0.0
    return Pearson(statistic, float(chdtrc(dof, statistic)) if dof else 1.0, dof)
