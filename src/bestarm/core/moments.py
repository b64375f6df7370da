"""The count, total and spread of groups of values, and how large the values are."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bestarm.core.arrays import Floats, divide


class Moments(NamedTuple):
    visitors: Floats
    total: Floats
    squares: Floats  # about the group's own mean

    def merged(self, other: "Moments") -> "Moments":
        visitors = self.visitors + other.visitors
        between = divide(self.visitors * other.visitors, visitors) * (self.mean - other.mean) ** 2
        return Moments(visitors, self.total + other.total, self.squares + other.squares + between)

    @property
    def mean(self) -> Floats:
        return divide(self.total, self.visitors)

    def each(self) -> Iterator["Moments"]:
        """Go along the first axis."""
        return map(Moments, *self)

    def at(self, index: Any) -> "Moments":
        return Moments(*(part[index] for part in self))


class Magnitudes(NamedTuple):
    """Sums over groups' values that show whether a few large ones make up the total."""

    absolute: Floats  # Σ|y|
    squares: Floats  # Σy²
    nonzero: Floats  # how many values are not zero; 0 where that is not known

    @classmethod
    def of_totals(cls, arms: Moments) -> "Magnitudes":
        """Take the values to have one sign, as sales do, or else to be normal.

        Values of one sign have a total of at least √Σy², and all arms' totals have that sign.
        """
        squares = arms.squares + arms.total * arms.mean
        lowest = arms.total.min(axis=-1, keepdims=True)
        highest = arms.total.max(axis=-1, keepdims=True)
        has_both_signs = (2 * arms.total**2 < squares) | ((lowest < 0) & (highest > 0))
        if_normal = np.sqrt(2 / np.pi * arms.visitors * squares)
        absolute = np.maximum(np.abs(arms.total), has_both_signs * if_normal)
        return cls(absolute, squares, np.zeros_like(squares))

    def plus(self, other: "Magnitudes") -> "Magnitudes":
        return Magnitudes(*map(np.add, self, other))

    def summed(self) -> "Magnitudes":
        """Add up along the first axis."""
        return Magnitudes(*(part.sum(axis=0) for part in self))

    def scaled(self, factor: Floats | float) -> "Magnitudes":
        """Those of the same values, each multiplied by `factor`."""
        return Magnitudes(self.absolute * np.abs(factor), self.squares * factor**2, self.nonzero)

    def at(self, index: Any) -> "Magnitudes":
        return Magnitudes(*(part[index] for part in self))
