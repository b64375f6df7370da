"""What a contextual bandit now believes, as points to add up. Using it needs no compiler."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from operator import add
from typing import Any

from bestarm.targeting.labels import FARTHEST, is_number, label_of


@dataclass(frozen=True)
class Slope:
    """A number earns each arm its `points` for every `spread` that it is above the `mean`."""

    mean: float
    spread: float
    points: list[float]


@dataclass(frozen=True)
class Scorecard:
    """Each list of points has one for each of the `arms`, which are positions.

    A feature that it does not know, or that is of the wrong kind, earns none.
    """

    arms: list[int]
    base: list[float]
    numbers: dict[str, Slope]
    levels: dict[str, dict[str, list[float]]]

    @property
    def features(self) -> list[str]:
        return [*self.levels, *self.numbers]

    def choice(self, features: Mapping[str, Any], barred: Container[int]) -> int:
        """Give the arm with the most points. At least one must not be barred."""
        scores = self.base
        for name, value in features.items():
            if points := self._points(name, value):
                scores = list(map(add, scores, points))
        open_ones = [at for at, arm in enumerate(self.arms) if arm not in barred]
        return self.arms[max(open_ones, key=scores.__getitem__)]

    def _points(self, name: str, value: Any) -> list[float] | None:
        if name in self.levels:
            return self.levels[name].get(label_of(value) or "")
        if name not in self.numbers or not is_number(value):
            return None
        slope = self.numbers[name]
        distance = min(max((value - slope.mean) / slope.spread, -FARTHEST), FARTHEST)
        return [distance * own for own in slope.points]
