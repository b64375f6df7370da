"""A box of past outcomes, from which samples are drawn with replacement."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError, as_fraction, check_number
from bestarm.core.moments import Magnitudes, Moments
from bestarm.stats.inputs import as_numbers
from bestarm.stats.resampling.draws import Repeats


class Drawn(NamedTuple):
    moments: Moments
    magnitudes: Magnitudes


@dataclass(frozen=True, eq=False)
class Box:
    """Holds `values`, or else 0 and 1 at the rate `mean`."""

    mean: float
    values: Floats | None = None

    @classmethod
    def of(cls, given: Any, name: str) -> Self:
        if isinstance(given, float | str):
            return cls(check_number(as_fraction(given, name), name, 0, 1))
        if hasattr(given, "__len__") and not len(given):
            raise InputError(f"{name} is empty. Give past outcomes, such as [0, 0, 1, 0].")
        values = as_numbers(given, name).ravel()
        return cls(float(values.mean()), None if ((values == 0) | (values == 1)).all() else values)

    @cached_property
    def repeats(self) -> Repeats:
        """About the box's mean, so that squares keep their digits; for a rate, as they are."""
        if self.values is not None:
            return Repeats.of(self.values - self.mean)
        shares = np.array([self.mean, 1 - self.mean])
        return Repeats(np.array([1.0, 0.0])[shares > 0], shares[shares > 0], np.empty(0))

    def steps(self, size: float) -> float:
        return (
            20 + 50 * self.repeats.values.size + size * self.repeats.rest.size / self.repeats.size
        )

    def moment(self, order: int) -> float:
        """Return the standardized moment: 3 for skewness, 4 for kurtosis."""
        gaps = np.zeros(1) if self.values is None else self.values - self.mean
        return float(np.mean((gaps / gaps.std()) ** order)) if gaps.any() else 0.0

    def summaries(self, size: int, count: int, rng: "np.random.Generator") -> Moments:
        total, squares = self.repeats.resampled(size, count, rng)
        spread = squares - total**2 / size
        shift = 0 if self.values is None else size * self.mean
        return Moments(np.array(float(size)), total + shift, spread * (spread > 1e-12 * squares))

    def drawn(self, size: int, count: int, rng: "np.random.Generator") -> Drawn:
        """The count of values that are not zero is the expected one, as is Σ|y| if they have two signs."""
        moments = self.summaries(size, count, rng)
        absolute = moments.total if self.scales else np.full(count, size * self.absolute)
        about_zero = moments.squares + moments.total * moments.mean
        return Drawn(
            moments, Magnitudes(absolute, about_zero, np.full(count, size * self._nonzero))
        )

    @cached_property
    def _nonzero(self) -> float:
        return self.mean if self.values is None else float(np.mean(self.values != 0))

    @cached_property
    def absolute(self) -> float:
        """The mean size of a value."""
        return self.mean if self.values is None else float(np.abs(self.values).mean())

    def sample(self, size: int, rng: "np.random.Generator") -> Floats:
        if self.values is None:
            return (rng.random(size) < self.mean).astype(np.float64)
        return rng.choice(self.values, size)

    def moved_to(self, mean: float, scale: bool) -> "Box":
        if self.values is None:
            return Box(mean)
        return Box(
            mean, self.values * (mean / self.mean) if scale else self.values + (mean - self.mean)
        )

    @cached_property
    def scales(self) -> bool:
        """Whether a lift multiplies the values, as it would revenue, rather than adding to them."""
        return self.values is not None and self.mean > 0 and bool(self.values.min() >= 0)
