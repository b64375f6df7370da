"""What a policy would have earned, from a log whose rows each have the chance of their arm.

A row's weight is the policy's chance of that arm over the log's.
"""

import math
from typing import NamedTuple

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.stats.classical.intervals import Estimate
from bestarm.stats.classical.yardsticks import PLAIN

# Chances that follow the rewards make the estimate's error wider in its tails than a normal one.
ADAPTIVE_WIDENING = 1.1


class Worth(NamedTuple):
    """`gain` is over what the log itself earned. `effective` is how many plain rows it is worth."""

    value: Estimate
    gain: Estimate
    effective: float


_UNKNOWN = Estimate(math.nan, -math.inf, math.inf)
UNKNOWN_WORTH = Worth(_UNKNOWN, _UNKNOWN, effective=0.0)


class Rewards:
    """A log's rewards. A row stands for `counts` decisions."""

    def __init__(self, rewards: Floats, counts: Floats, alpha: float, is_adaptive: bool) -> None:
        self._rewards, self._counts = rewards, counts
        self.count = float(counts.sum())
        self.mean = float(counts @ rewards) / self.count
        gaps = rewards - self.mean
        squares = counts * gaps * gaps
        self._squares = float(squares.sum())
        # How the variance changes with the mean: 1 − 2p for a rate, which gives Wilson's range.
        self._slope = float(squares @ gaps) / self._squares if self._squares else 1 - 2 * self.mean
        if self._squares and rewards.min() >= 0:  # then some variance is left down to a mean of 0
            self._slope = min(self._slope, self._squares / self.count / self.mean)
        self._z = PLAIN.critical(alpha) * (ADAPTIVE_WIDENING if is_adaptive else 1)

    def worth(self, weights: Floats, rows: np.ndarray | slice = slice(None)) -> Worth:
        """`weights` are those of these `rows`. Any other row has none."""
        rewards, counts = self._rewards[rows], self._counts[rows]
        masses = counts * weights
        whole = float(masses.sum())
        if not whole:
            return UNKNOWN_WORTH
        value = float(masses @ rewards) / whole
        # Weights average 1. If they fall short, rows of great weight are missing, or never came.
        squared = masses * weights
        spread = max(float(squared.sum()), self.count + (whole - self.count) ** 2 / 2)
        effective = whole**2 / spread

        gaps = rewards - value
        own = gaps * gaps
        variance = max(float(masses @ own) / whole / effective, float(squared @ own) / whole**2)
        below, above = self._reach(variance, effective, value)
        # The policy and the log share rows, and what they share is no part of their difference.
        shared = float(masses @ (gaps * (rewards - self.mean))) / whole / self.count
        apart = max(variance + self._squares / self.count**2 - 2 * shared, 0.0)
        under, over = self._reach(apart, 1 / max(1 / effective - 1 / self.count, 1e-300), value)
        gain = value - self.mean
        return Worth(
            Estimate(value, value + below, value + above),
            Estimate(gain, gain + under, gain + over),
            effective,
        )

    def _reach(self, variance: float, effective: float, value: float) -> tuple[float, float]:
        """Solve d² = z²·(variance + slope·d/effective)."""
        slope = self._slope + 2 * (self.mean - value)  # at this value, as a rate's is
        shift = self._z**2 * slope / effective / 2
        half = math.sqrt(self._z**2 * variance + shift**2)
        return shift - half, shift + half
