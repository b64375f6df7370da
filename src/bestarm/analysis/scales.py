"""How two arms compare for one look: on a rate, or on values.

Every metric becomes one or the other (see `values`), so this is the only place that tells them apart.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from bestarm.analysis.curves import Curves, beta_curves, normal_curves
from bestarm.core.arrays import Floats, divide
from bestarm.core.tally import Tally
from bestarm.stats.bayes.ranking import Ranking, rank_betas, rank_normals
from bestarm.stats.classical import intervals, means, pairwise
from bestarm.stats.classical.chi_square import independence
from bestarm.stats.classical.intervals import UNKNOWN, Estimate
from bestarm.stats.exact import fisher

_FISHER_EFFORT = 0.1  # of the second or so that Fisher's test may take when asked for by name


class Gap(NamedTuple):
    """Arm i less arm j: as a share of arm j, and in the outcome's own unit."""

    lift: Estimate
    difference: Estimate


class Scale(ABC):
    """A tally of one column, with the statistics that suit it.

    Attributes:
        least_lift: The lowest lift that there can be.
        has_test_by_period: Whether one look can compare arms within periods.
    """

    least_lift: float
    has_test_by_period: bool

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        pooled = tally.pooled
        self.visitors, self.total, self.squares = (
            pooled.visitors[0],
            pooled.total[0],
            pooled.squares[0],
        )

    @abstractmethod
    def pvalues(self, by_period: bool) -> Floats:
        """Return, at [i, j], the one-sided p-value that arm i's mean is above arm j's."""

    @abstractmethod
    def gap(self, i: int, j: int, alpha: float) -> Gap: ...

    @abstractmethod
    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        """Return the low and the high end of each arm's mean."""

    @abstractmethod
    def ranking(self, lower_is_better: bool) -> Ranking: ...

    @abstractmethod
    def curves(self) -> Curves:
        """Trace the posteriors that `ranking` compares."""

    @abstractmethod
    def tests(self) -> dict[str, Any]:
        """Run the textbook tests of whether the arms differ at all."""

    @abstractmethod
    def variance_between(self, first: float, second: float) -> float | None:
        """Return one unit's variance, were two arms at these means; None if they cannot be."""


class Rates(Scale):
    least_lift = -1.0
    has_test_by_period = True

    def pvalues(self, by_period: bool) -> Floats:
        if by_period:
            return pairwise.moved_rate_pvalues(self.tally.total, self.tally.visitors)
        return pairwise.rate_pvalues(self.total, self.visitors)

    @cached_property
    def _counts(self) -> list[tuple[float, float]]:
        return list(zip(self.total.tolist(), self.visitors.tolist(), strict=True))

    def gap(self, i: int, j: int, alpha: float) -> Gap:
        (converted, seen), (base_converted, base_seen) = self._counts[i], self._counts[j]
        if not base_converted:  # nothing is any multiple of zero
            pair = [i, j]
            return Gap(
                UNKNOWN, intervals.rate_difference(self.total[pair], self.visitors[pair], alpha)
            )
        lift = intervals.rate_lift(converted, seen, base_converted, base_seen, alpha)
        difference = converted / seen - base_converted / base_seen
        return Gap(lift, Estimate(difference, -math.inf, math.inf))

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        return intervals.wilson(self.total, self.visitors, alpha)

    def ranking(self, lower_is_better: bool) -> Ranking:
        return rank_betas(1 + self.total, 1 + self.visitors - self.total, lower_is_better)

    def curves(self) -> Curves:
        return beta_curves(1 + self.total, 1 + self.visitors - self.total)

    def tests(self) -> dict[str, Any]:
        table = np.stack([self.total, self.visitors - self.total])
        results: dict[str, Any] = {"chi_square": independence(table)}
        if table.min() < pairwise.FEW:
            results["fisher_exact"] = fisher.two_sided(table.round(), _FISHER_EFFORT)
        return results

    def variance_between(self, first: float, second: float) -> float | None:
        midway = (first + second) / 2
        return midway * (1 - midway) if 0 < second < 1 else None


class Values(Scale):
    least_lift = -math.inf
    has_test_by_period = False

    def pvalues(self, by_period: bool) -> Floats:
        return pairwise.value_pvalues(self.tally.pooled.moments.at(0))

    def gap(self, i: int, j: int, alpha: float) -> Gap:
        pair = self.visitors[[i, j]], self.tally.mean[[i, j]], self.squares[[i, j]]
        return Gap(intervals.mean_lift(*pair, alpha), intervals.mean_difference(*pair, alpha))

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        return intervals.student(self.visitors, self.tally.mean, self.squares, alpha)

    def ranking(self, lower_is_better: bool) -> Ranking:
        return rank_normals(*self._posteriors(), lower_is_better)

    def curves(self) -> Curves:
        return normal_curves(*self._posteriors())

    def tests(self) -> dict[str, Any]:
        groups = self.visitors, self.tally.mean, self.squares
        if len(self.visitors) == 2:
            return {"welch": means.welch(*groups)}
        return {"anova": means.welch_anova(*groups)}

    def variance_between(self, first: float, second: float) -> float | None:
        return float(self.tally.grand_variance[0])

    def _posteriors(self) -> tuple[Floats, Floats]:
        """Return means and scales, widened so that the central 95% matches Student's t."""
        visitors, squares = self.visitors, self.squares
        dof = np.maximum(visitors - 1, 0)
        # An arm that has shown no spread yet borrows that of all arms.
        variance = np.where(squares > 0, divide(squares, dof), divide(squares.sum(), dof.sum()))
        widening = stdtrit(np.maximum(dof, 1), 0.975) / ndtri(0.975)
        mean = np.where(visitors > 0, self.tally.mean, self.tally.grand_mean[0])
        return mean, widening * np.sqrt(variance / np.maximum(visitors, 1))


def scale_of(tally: Tally) -> Scale:
    return Rates(tally) if tally.is_rate else Values(tally)


class ClassicalTests(Mapping[str, Any]):
    """The textbook tests by name, computed when first read: a summary of many never reads them."""

    def __init__(self, scale: Scale) -> None:
        self._scale = scale

    @cached_property
    def _results(self) -> dict[str, Any]:
        return self._scale.tests()

    def __getitem__(self, name: str) -> Any:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return repr(self._results)
