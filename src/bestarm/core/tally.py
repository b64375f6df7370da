"""The one shape of data: what each arm did in each period."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bestarm.core.arms import checked_counts, checked_numbers
from bestarm.core.arrays import Floats, divide
from bestarm.core.cells import Cells
from bestarm.core.clusters import Clusters
from bestarm.core.errors import InputError
from bestarm.core.moments import Magnitudes, Moments
from bestarm.core.wording import is_series, listing, natural_key, short_names


@dataclass(frozen=True, eq=False)
class Tally:
    """Visitors, totals and spread, per period (rows) and arm (columns).

    Tallies of different visitors add with `+`, matched by period and arm. Inside the simulator,
    a tally for a built-in policy has a leading axis of runs.

    Attributes:
        arms: The arms' names.
        periods: The periods' labels, in order.
        cells: The summaries, shaped (periods, arms, ...).
        columns: What was measured. The first column is the outcome.
        rates: For each column, whether it holds only 0 and 1.
        adaptive: Whether a bandit chose the split, which calls for the sequential rule.
        is_share: Whether the outcome, though not 0 or 1, is a rate: one adjusted for a covariate.
        noun: What one of the `visitors` is called: a visitor, a shop, an order.
        denominator: For a ratio, what its mean is per.
        clusters: The same visitors by cluster, if whole groups of them were randomized.
        is_quantile: Whether the outcome's mean stands for a quantile.
    """

    arms: tuple[str, ...]
    periods: tuple[str, ...]
    cells: Cells
    columns: tuple[str, ...] = ("conversions",)
    rates: tuple[bool, ...] = (True,)
    adaptive: bool = False
    is_share: bool = False
    noun: str = "visitor"
    denominator: str | None = None
    clusters: Clusters | None = None
    is_quantile: bool = False

    @classmethod
    def from_counts(
        cls,
        conversions: ArrayLike,
        visitors: ArrayLike,
        arms: Sequence[str] | None = None,
        *,
        adaptive: bool = False,
    ) -> Self:
        """Tally conversions, given one count per arm or one row of counts per period.

        Examples:
            >>> Tally.from_counts([14, 8], [1000, 1000]).mean.tolist()
            [0.014, 0.008]
        """
        names, total, n = checked_counts(conversions, visitors, arms)
        return cls(names, numbered(len(n)), Cells.of_one_column(n, total), adaptive=adaptive)

    @classmethod
    def from_values(
        cls,
        total: ArrayLike,
        squares: ArrayLike,
        visitors: ArrayLike,
        arms: Sequence[str] | None = None,
        *,
        adaptive: bool = False,
    ) -> Self:
        """Tally values, given their totals and their sums of squares about each cell's mean."""
        names, parts = checked_numbers(arms, visitors=visitors, total=total, squares=squares)
        cells = Cells.of_one_column(*Moments(*parts))
        return cls(names, numbered(len(parts[0])), cells, ("value",), (False,), adaptive)

    @property
    def visitors(self) -> Floats:
        return self.cells.visitors

    @property
    def total(self) -> Floats:
        """The outcome's sum: conversions, for a rate."""
        return self.cells.sums[..., 0]

    @property
    def squares(self) -> Floats:
        """The outcome's sum of squares about each cell's own mean."""
        return self.cells.comoments[..., 0, 0]

    @property
    def moments(self) -> Moments:
        """The outcome's visitors, total and squares."""
        return self.cells.moments

    @cached_property
    def magnitudes(self) -> Magnitudes:
        """The outcome's, estimated where only its totals are known."""
        known = np.moveaxis(self.cells.magnitudes[..., 0, :], -1, 0)
        if not np.isnan(known).any():
            return Magnitudes(*known)
        return Magnitudes(*np.where(np.isnan(known), Magnitudes.of_totals(self.moments), known))

    @property
    def per(self) -> str:
        """What the outcome's mean is per."""
        return self.denominator or self.noun

    @property
    def is_rate(self) -> bool:
        return self.rates[0]

    @property
    def in_percent(self) -> bool:
        return self.is_rate or self.is_share

    def column(self, at: int) -> "Tally":
        """The same visitors, with this column as their only one."""
        if len(self.columns) == 1:
            return self
        clusters = self.clusters and replace(self.clusters, cells=self.clusters.cells.columns([at]))
        return replace(
            self,
            clusters=clusters,
            cells=self.cells.columns([at]),
            columns=(self.columns[at],),
            rates=(self.rates[at],),
        )

    @cached_property
    def pooled(self) -> "Tally":
        """The same visitors as one period."""
        if len(self.periods) == 1:
            return self
        target = np.broadcast_to(np.arange(len(self.arms)), self.visitors.shape)
        cells = self.cells.combine(target, (1, len(self.arms)))
        clusters = self.clusters and replace(self.clusters, period=0 * self.clusters.period)
        return replace(self, periods=("1",), cells=cells, clusters=clusters)

    @cached_property
    def mean(self) -> Floats:
        """Each arm's mean outcome over all periods; 0 for an arm with no visitors."""
        return divide(self.arm_total, self.arm_visitors)

    @cached_property
    def arm_visitors(self) -> Floats:
        return _over_periods(self.visitors)

    @cached_property
    def arm_total(self) -> Floats:
        return _over_periods(self.total)

    @cached_property
    def grand_mean(self) -> Floats:
        """The mean over all visitors, with an arm axis of length one."""
        return divide(
            *(part.sum(axis=-1, keepdims=True) for part in (self.arm_total, self.arm_visitors))
        )

    @cached_property
    def grand_variance(self) -> Floats:
        """The variance over all visitors, likewise."""
        if self.is_rate:
            return self.grand_mean * (1 - self.grand_mean)
        gaps = divide(self.total, self.visitors) - self.grand_mean[..., None]
        squares = (self.squares + self.visitors * gaps**2).sum(axis=(-2, -1))
        return divide(squares, self.arm_visitors.sum(axis=-1))[..., None]

    @property
    def short_arms(self) -> list[str]:
        """The arms' names, as sentences have them. A bare number would pass for a figure."""
        return [
            f"“{own}”" if re.fullmatch(r"[-\d.,]+", own) else own for own in short_names(self.arms)
        ]

    @property
    def daily_visitors(self) -> float | None:
        """Visitors a day over all arms, if the periods are dates."""
        try:
            first, last = (datetime.fromisoformat(self.periods[at]) for at in (0, -1))
        except ValueError:
            return None
        if (days := (last - first) / timedelta(days=1)) <= 0:
            return None
        step = days / (len(self.periods) - 1)
        last_period = 1 if 1 < step < 7 else step  # days with gaps, or hours, weeks or months
        return float(self.visitors.sum()) / (days + last_period)

    def faded(self, half_life: float | None) -> "Tally":
        """Halve the weight of a period for every `half_life` visitors who came after it."""
        if half_life is None:
            return self
        sizes = self.visitors.sum(axis=-1, keepdims=True)
        weights = 0.5 ** ((sizes.sum(axis=-2, keepdims=True) - sizes.cumsum(axis=-2)) / half_life)
        return self._with_outcome(*(weights * x for x in (self.visitors, self.total, self.squares)))

    def mirrored(self) -> "Tally":
        """Turn the outcome round, so that the lowest arm is the highest."""
        return self._with_outcome(
            self.visitors, self.is_rate * self.visitors - self.total, self.squares
        )

    def _with_outcome(self, visitors: Floats, total: Floats, squares: Floats) -> "Tally":
        cells = Cells.of_one_column(visitors, total, squares)
        return replace(
            self, cells=cells, columns=self.columns[:1], rates=self.rates[:1], clusters=None
        )

    def select_arms(self, index: Any) -> "Tally":
        kept = np.arange(len(self.arms))[index]
        return replace(
            self,
            arms=tuple(self.arms[arm] for arm in kept),
            cells=self.cells.select((slice(None), index)),
            clusters=self.clusters and self.clusters.of_arms(kept),
        )

    def __add__(self, other: "Tally") -> "Tally":
        if clusters := self.clusters or other.clusters:
            raise InputError(
                f"Tallies by {clusters.noun} cannot be added, since one {clusters.noun} may be in "
                "both. Analyze the rows together."
            )
        columns = _shared_columns(self, other)
        arms = list(dict.fromkeys(self.arms + other.arms))
        periods = _merged_periods(self.periods, other.periods)
        arm_position = {arm: at for at, arm in enumerate(arms)}
        period_position = {period: at for at, period in enumerate(periods)}
        target = [
            period_position[period] * len(arms) + arm_position[arm]
            for tally in (self, other)
            for period in tally.periods
            for arm in tally.arms
        ]
        both = zip(self.cells, other.cells, strict=True)
        flat = Cells(*(np.concatenate([x.reshape(-1, *x.shape[2:]) for x in xs]) for xs in both))
        return replace(
            self,
            arms=tuple(arms),
            periods=tuple(periods),
            cells=flat.combine(np.array(target), (len(periods), len(arms))),
            columns=columns,
            rates=tuple(a and b for a, b in zip(self.rates, other.rates, strict=True)),
            adaptive=self.adaptive or other.adaptive,
        )


def _shared_columns(first: Tally, second: Tally) -> tuple[str, ...]:
    """A tally that was typed in has no name of its own, and adds to any of its kind."""
    if [name.casefold() for name in first.columns] == [name.casefold() for name in second.columns]:
        return first.columns
    for typed, named in ((first, second), (second, first)):
        if typed.columns in (("conversions",), ("value",)) and typed.rates == named.rates:
            return named.columns
    raise InputError(
        f"One tally measures {listing(first.columns)} and the other {listing(second.columns)}, so "
        "they cannot be added. Add tallies of the same columns."
    )


def _merged_periods(first: tuple[str, ...], second: tuple[str, ...]) -> list[str]:
    """Sort dates and numbered periods. Other labels, such as months' names, keep their order."""
    periods = list(dict.fromkeys(first + second))
    if is_series(label.partition(" ")[0] if label[:1].isdigit() else label for label in periods):
        periods.sort(key=natural_key)
    return periods


def _over_periods(cells: Floats) -> Floats:
    if cells.shape[-2] == 1:
        return cells[..., 0, :].copy()
    return np.ones(cells.shape[-2]) @ cells  # several times as fast as summing a middle axis


def numbered(periods: int) -> tuple[str, ...]:
    return tuple(map(str, range(1, periods + 1)))
