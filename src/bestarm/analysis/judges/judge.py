"""What every judge gives."""

import math
from typing import NamedTuple, Protocol

from bestarm.core.arrays import Floats
from bestarm.stats.classical.intervals import UNKNOWN, Estimate


class Gap(NamedTuple):
    """Arm i less arm j: as a share of arm j, and in the outcome's own unit.

    Attributes:
        has_changed: Whether the looks so far contradict each other, so that these are the
            ranges of the last look alone.
    """

    lift: Estimate
    difference: Estimate
    has_changed: bool = False

    @property
    def side(self) -> int:
        """1 or -1 if the ranges lie wholly above or below zero, and else 0."""
        return self.difference.side

    def worst(self, sign: int, base: float) -> float:
        """The most harm that the range allows, as a share of `base`. `sign` is that of a gain."""
        if base > 0 and math.isfinite(self.lift.high):
            return -self.lift.low if sign > 0 else self.lift.high
        amount = -self.difference.low if sign > 0 else self.difference.high
        if base < 0:
            return amount / -base
        if sign > 0 and base > 0 and math.isfinite(self.lift.low):
            return -self.lift.low
        return 0.0 if amount < 0 else math.inf


NO_GAP = Gap(UNKNOWN, UNKNOWN)


class Judge(Protocol):
    """A gap's range at α excludes zero exactly when one of the pair's p-values is under α/2."""

    @property
    def above(self) -> Floats:
        """At [i, j], the one-sided p-value that arm i's mean is above arm j's."""

    def gap(self, i: int, j: int, alpha: float) -> Gap: ...
