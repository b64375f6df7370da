"""Welch's t-test and Welch's ANOVA, from each group's size, mean and sum of squares."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtr

from bestarm.core.arrays import Floats, divide
from bestarm.core.moments import Moments
from bestarm.core.result import Result
from bestarm.stats.classical.yardsticks import PLAIN, Yardstick


@dataclass(frozen=True)
class MeansResult(Result):
    """The statistic is t for two groups and F for more. An undefined test has p = 1."""

    statistic: float
    pvalue: float
    dof: float


def welch_error(n_i: Any, squares_i: Any, n_j: Any, squares_j: Any) -> tuple[Floats, Floats]:
    """Return the standard error of a difference of means, and its degrees of freedom.

    The error is 0 where it is undefined.
    """
    part_i, part_j = divide(squares_i, n_i * (n_i - 1)), divide(squares_j, n_j * (n_j - 1))
    variance = (part_i + part_j) * ((n_i > 1) & (n_j > 1))
    share = divide(part_i, variance)
    dof = divide(1.0, divide(share**2, n_i - 1) + divide((1 - share) ** 2, n_j - 1))
    return np.sqrt(variance), np.maximum(dof, 1)


def cautious_error(n_i: Any, squares_i: Any, n_j: Any, squares_j: Any) -> tuple[Floats, Floats]:
    """As `welch_error`, but no smaller than the pooled error.

    A small arm that has not yet seen a large sale understates its own spread.
    """
    error, dof = welch_error(n_i, squares_i, n_j, squares_j)
    pooled = divide((squares_i + squares_j) * (n_i + n_j), (n_i + n_j - 2) * n_i * n_j)
    return np.maximum(error, np.sqrt(np.abs(pooled))) * (error > 0), dof


class MeansTest(NamedTuple):
    """How two means are tested: by which standard error, and against what."""

    error: Callable[[Any, Any, Any, Any], tuple[Floats, Floats]] = cautious_error
    yardstick: Yardstick = PLAIN


USUAL = MeansTest()


def credited(arm: Moments, value: Any) -> Moments:
    """Give one more value to a unit that had none."""
    added = value * (value - divide(2 * arm.total + value, arm.visitors))
    return Moments(arm.visitors, arm.total + value, np.maximum(arm.squares + added, 0))


def welch(n: Floats, mean: Floats, squares: Floats) -> MeansResult:
    """Test mean[0] − mean[1] against zero, two-sided."""
    error, dof = welch_error(n[0], squares[0], n[1], squares[1])
    statistic = float(divide(mean[0] - mean[1], error))
    return MeansResult(statistic, float(2 * stdtr(dof, -abs(statistic))), float(dof))


def welch_anova(n: Floats, mean: Floats, squares: Floats) -> MeansResult:
    """Test whether the means differ, over the groups that have a spread."""
    usable = (n > 1) & (squares > 0)
    n, mean, squares = n[usable], mean[usable], squares[usable]
    if (k := n.size) < 2:
        return MeansResult(0.0, 1.0, math.inf)
    weights = n * (n - 1) / squares
    shares, gap = weights / weights.sum(), mean - mean[0]
    between = weights @ (gap - shares @ gap) ** 2 / (k - 1)
    imbalance = ((1 - shares) ** 2 / (n - 1)).sum() / (k * k - 1)
    statistic, dof = between / (1 + 2 * (k - 2) * imbalance), 1 / (3 * imbalance)
    return MeansResult(float(statistic), float(fdtrc(k - 1, dof, statistic)), float(dof))
