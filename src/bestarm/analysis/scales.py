"""Each arm on its own, as a rate or as a mean: its range, its posterior, and the textbook tests."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from bestarm.analysis.clustered import independent_arms
from bestarm.analysis.curves import Curves, beta_curves, normal_curves
from bestarm.core.arrays import Floats, divide
from bestarm.core.moments import Moments
from bestarm.core.tally import Tally
from bestarm.stats.bayes.ranking import Ranking, rank_betas, rank_normals
from bestarm.stats.classical import intervals, means, pairwise
from bestarm.stats.classical.chi_square import independence
from bestarm.stats.classical.yardsticks import PLAIN
from bestarm.stats.exact import fisher

_FISHER_EFFORT = 0.1  # of the second or so that Fisher's test may take when asked for by name


class Scale(ABC):
    """A tally of one column, with the statistics that suit it.

    Attributes:
        arms: Each arm's values over all periods; for clusters, the independent ones they are worth.
    """

    def __init__(self, tally: Tally, arms: Moments) -> None:
        self.tally, self.arms = tally, arms

    @cached_property
    def variances(self) -> Floats:
        """Of each arm's mean."""
        return divide(self.arms.squares, self.arms.visitors * (self.arms.visitors - 1))

    @abstractmethod
    def intervals(self, alpha: float) -> list[tuple[float, float]]:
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
    def intervals(self, alpha: float) -> list[tuple[float, float]]:
        z = PLAIN.critical(alpha)
        counts = zip(self.arms.total.tolist(), self.arms.visitors.tolist(), strict=True)
        return [intervals.wilson(conversions, visitors, z) for conversions, visitors in counts]

    def ranking(self, lower_is_better: bool) -> Ranking:
        return rank_betas(*self._posteriors(), lower_is_better)

    def curves(self) -> Curves:
        return beta_curves(*self._posteriors())

    def tests(self) -> dict[str, Any]:
        table = np.stack([self.arms.total, self.arms.visitors - self.arms.total])
        results: dict[str, Any] = {"chi_square": independence(table)}
        if table.min() < pairwise.FEW and pairwise.is_affordable(table):
            results["fisher_exact"] = fisher.two_sided(table.round(), _FISHER_EFFORT)
        return results

    def variance_between(self, first: float, second: float) -> float | None:
        midway = (first + second) / 2
        return midway * (1 - midway) if 0 < second < 1 else None

    def _posteriors(self) -> tuple[Floats, Floats]:
        return 1 + self.arms.total, 1 + self.arms.visitors - self.arms.total


class Values(Scale):
    def intervals(self, alpha: float) -> list[tuple[float, float]]:
        low, high = intervals.student(self.arms.visitors, self.arms.mean, self.arms.squares, alpha)
        if self.tally.in_percent and self.tally.denominator is None:
            low, high = low.clip(0, 1), high.clip(0, 1)
        return list(zip(low.tolist(), high.tolist(), strict=True))

    def ranking(self, lower_is_better: bool) -> Ranking:
        return rank_normals(*self._posteriors(), lower_is_better)

    def curves(self) -> Curves:
        return normal_curves(*self._posteriors())

    def tests(self) -> dict[str, Any]:
        groups = self.arms.visitors, self.arms.mean, self.arms.squares
        if len(self.tally.arms) == 2:
            return {"welch": means.welch(*groups)}
        return {"anova": means.welch_anova(*groups)}

    def variance_between(self, first: float, second: float) -> float | None:
        return float(self.tally.grand_variance[0])

    def _posteriors(self) -> tuple[Floats, Floats]:
        """Return means and scales, widened so that the central 95% matches Student's t."""
        visitors, _, squares = self.arms
        dof = np.maximum(visitors - 1, 0)
        # An arm that has shown no spread yet borrows that of all arms.
        variance = np.where(squares > 0, divide(squares, dof), divide(squares.sum(), dof.sum()))
        widening = stdtrit(np.maximum(dof, 1), 0.975) / ndtri(0.975)
        mean = np.where(visitors > 0, self.arms.mean, self.tally.grand_mean[0])
        return mean, widening * np.sqrt(variance / np.maximum(visitors, 1))


def scale_of(tally: Tally, split_moved: bool = False, *, paired: bool = True) -> Scale:
    """Only a scale that is not `paired` gives the range of one arm by itself."""
    if tally.clusters:
        return Values(tally, independent_arms(tally, tally.clusters, split_moved, paired))
    arms = tally.pooled.moments.at(0)
    return Rates(tally, arms) if tally.is_rate else Values(tally, arms)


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
