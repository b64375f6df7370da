"""The count, total and spread of groups of values."""

from collections.abc import Iterator
from typing import Any, NamedTuple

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
