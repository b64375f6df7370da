"""What a z or t statistic is held against: its p-value, and the value that it must reach."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from bestarm.core.arrays import Floats

_PRIOR_UNITS = 4  # the mixture's prior on the effect is worth so many clusters


class Yardstick(Protocol):
    def pvalue(self, statistic: Any, dof: Any = math.inf) -> Floats:
        """One-sided, for a high statistic with these degrees of freedom of its own."""

    def critical(self, alpha: float, dof: float = math.inf) -> float:
        """The statistic whose one-sided p-value is α/2."""

    def at(self, i: int, j: int) -> "Yardstick":
        """The yardstick of one pair of arms."""


class OneLook(NamedTuple):
    """Student's t, with the variance multiplied by a `factor` that was estimated on `dof`.

    Each is one number, or a square of them for the pairs of arms.
    """

    factor: Any = 1.0
    dof: Any = math.inf

    def pvalue(self, statistic: Any, dof: Any = math.inf) -> Floats:
        dof, scaled = np.minimum(dof, self.dof), statistic / np.sqrt(self.factor)
        pvalues: Floats = ndtr(-scaled) if np.isinf(dof).all() else stdtr(dof, -scaled)
        return pvalues

    def critical(self, alpha: float, dof: float = math.inf) -> float:
        dof = min(dof, self.dof)
        quantile = ndtri(alpha / 2) if math.isinf(dof) else stdtrit(dof, alpha / 2)
        return -float(quantile) * math.sqrt(self.factor)

    def at(self, i: int, j: int) -> "OneLook":
        if isinstance(self.factor, float):
            return self
        return OneLook(float(self.factor[i, j]), float(self.dof[i, j]))


class AnyLook:
    """The t-test that may be repeated as data come: its p-value is 1 over a Bayes factor.

    The factor has a normal prior on the standardized effect, and a scale-free one on the spread.
    """

    def pvalue(self, statistic: Any, dof: Any = math.inf) -> Floats:
        prior_share, ratio = _prior_share(dof), statistic**2 / dof
        growth = np.log1p(ratio) - np.log1p(prior_share * ratio)
        log_factor = (np.log(prior_share) + (dof + 1) * growth) / 2
        return np.where(statistic > 0, np.exp(-np.maximum(log_factor, 0)) / 2, 1.0)

    def critical(self, alpha: float, dof: float = math.inf) -> float:
        prior_share = _prior_share(dof)
        growth = (alpha**2 * prior_share) ** (-1 / (dof + 1))
        if growth * prior_share >= 1:
            return math.inf  # so few clusters can never give that much evidence
        return math.sqrt(dof * (growth - 1) / (1 - growth * prior_share))

    def at(self, i: int, j: int) -> "AnyLook":
        return self


def _prior_share(dof: Any) -> Any:
    return _PRIOR_UNITS / (_PRIOR_UNITS + dof + 2)


PLAIN = OneLook()
