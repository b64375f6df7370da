"""A box of past outcomes, from which samples are drawn with replacement."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bestarm.analysis.metrics import derive
from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError, as_fraction, check_number
from bestarm.core.moments import Moments
from bestarm.reading import Options, read
from bestarm.reading.vocabulary import control_of
from bestarm.stats.inputs import as_numbers
from bestarm.stats.resampling.draws import Repeats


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

    @property
    def scales(self) -> bool:
        """Whether a lift multiplies the values, as it would revenue, rather than adding to them."""
        return self.values is not None and self.mean > 0 and bool(self.values.min() >= 0)


@dataclass(frozen=True)
class Past:
    box: Box
    sd: float | None  # None for a rate
    daily: float | None
    notes: tuple[str, ...]
    saving: float = 0.0  # the share of the variance that a covariate removes


def read_past(data: Any, **flags: Any) -> Past:
    """Take the baseline from the control arm, and the traffic from all arms."""
    is_flat = getattr(data, "ndim", 0) == 1 or hasattr(data, "dtype")
    if is_flat or (
        isinstance(data, list | tuple | range)
        and not (data and isinstance(data[0], dict | str | os.PathLike))
    ):
        box = Box.of(data, "The past data")
        return Past(box, None if box.values is None else float(box.values.std()), None, ())
    try:
        options = Options(**flags, is_past=True, keep_values=True)
    except TypeError as error:
        raise InputError(f"There is no such keyword ({error}). See the docs of plan.") from None
    reading = read(data, options)
    tally, control = reading.tally, control_of(reading.tally.arms)
    name, notes = (
        tally.arms[control],
        [note.replace("arms from (no column); ", "") for note in reading.notes],
    )
    notes += [f"The baseline is that of {name}."] * (len(tally.arms) > 1)
    if reading.metrics[0].denominator:
        tally, reading = (
            derive(tally, reading.metrics[0], (), False).tally,
            replace(reading, values=None),
        )
    saving = max(
        derive(reading.tally, reading.metrics[0], reading.covariates, False).saving or 0, 0
    )
    notes += [f"The covariate saves {saving:.0%} of the traffic; analyze with --covariate."] * bool(
        saving
    )
    values = None if tally.is_rate or reading.values is None else reading.values[name]
    sd = float(np.sqrt(tally.pooled.squares[0, control] / tally.arm_visitors[control]))
    return Past(
        Box(float(tally.mean[control]), values),
        None if tally.is_rate else sd,
        tally.daily_visitors,
        tuple(notes),
        saving,
    )
