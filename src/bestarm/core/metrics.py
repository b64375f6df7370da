"""What is measured. A metric names the columns of a tally that it needs, and gives its own value.

Near the columns' means, every metric is a linear function of one unit's columns. That function,
taken as each unit's value, has the metric as its mean and the right variance, so one verdict
serves them all.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bestarm.core.arrays import Floats, divide
from bestarm.core.cells import Cells
from bestarm.core.errors import InputError
from bestarm.core.tally import Tally


class Tangent(NamedTuple):
    """A metric at some groups' means, and its slope in each of its columns there."""

    level: Floats
    slopes: Floats


@dataclass(frozen=True)
class Metric:
    """The mean of one column over the units.

    Attributes:
        column: The position of its column in the tally.
        lower_is_better: None if it is not known which way is better.
        tolerance: For a guardrail, the harm that is acceptable, as a share of the control's mean.
    """

    name: str
    column: int = 0
    lower_is_better: bool | None = False
    guardrail: bool = False
    tolerance: float | None = None

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    @property
    def columns_with_outliers(self) -> tuple[int, ...]:
        """The columns in which one unit's own value could dominate."""
        return (self.column,)

    @property
    def columns_to_cap(self) -> tuple[int, ...]:
        """The columns that a cap on extreme values applies to."""
        return ()

    @property
    def may_be_rare(self) -> bool:
        """Whether a few large values could make up its total."""
        return True

    def check(self, tally: Tally) -> None:
        """Raise an `InputError` if the metric has no value in this tally."""

    def tangent(self, means: Floats) -> Tangent:
        """`means` has a row for each group, and a column for each of `columns`."""
        return Tangent(level=means[:, 0], slopes=np.ones_like(means))

    def sizes(self, groups: Cells) -> Floats:
        """What each group adds to the metric's denominator."""
        return groups.visitors

    def totals(self, tally: Tally) -> Floats:
        """Each arm's total, to show beside its mean."""
        return tally.column(self.column).arm_total

    def labelled(self, values: Tally, tally: Tally) -> Tally:
        """Say what the `values` that were derived from `tally` are, for their display."""
        return replace(values, columns=(self.name,))


@dataclass(frozen=True)
class Mean(Metric):
    """An amount per unit, such as revenue."""

    @property
    def columns_to_cap(self) -> tuple[int, ...]:
        return (self.column,)


@dataclass(frozen=True)
class Rate(Metric):
    """The share of units that converted."""

    @property
    def columns_with_outliers(self) -> tuple[int, ...]:
        return ()

    def labelled(self, values: Tally, tally: Tally) -> Tally:
        return replace(values, columns=(self.name,), is_share=True)


@dataclass(frozen=True, kw_only=True)
class Ratio(Metric):
    """One column's total over another's, such as revenue per order."""

    denominator: int
    is_share: bool = False

    @property
    def columns(self) -> tuple[int, ...]:
        return self.column, self.denominator

    @property
    def columns_with_outliers(self) -> tuple[int, ...]:
        return () if self.is_share else (self.column,)

    def check(self, tally: Tally) -> None:
        below = tally.column(self.denominator)
        empty = (below.arm_total <= 0) & (tally.arm_visitors > 0)
        if empty.any():
            raise InputError(
                f"{self.name} is undefined for arm {tally.arms[empty.argmax()]}: its denominator, "
                f"{below.columns[0]}, does not add up to more than zero. Check that column."
            )

    def tangent(self, means: Floats) -> Tangent:
        top, bottom = means.T
        ratio = divide(top, bottom)
        slopes = np.column_stack([divide(1.0, bottom), -divide(ratio, bottom)])
        return Tangent(level=ratio, slopes=slopes)

    def sizes(self, groups: Cells) -> Floats:
        return np.abs(groups.sums[..., self.denominator])

    def labelled(self, values: Tally, tally: Tally) -> Tally:
        denominator = tally.columns[self.denominator]
        return replace(
            values, columns=(self.name,), is_share=self.is_share, denominator=denominator
        )


@dataclass(frozen=True, kw_only=True)
class Average(Ratio):
    """A mean over the values that there are, where a unit may have none or several.

    The denominator counts a unit's values. Its column holds `origin`, a typical value, plus
    their distances from that, which keeps the digits of large values.
    """

    origin: float
    of_rows: bool

    @property
    def columns_with_outliers(self) -> tuple[int, ...]:
        return () if self.of_rows or self.is_share else (self.column,)

    @property
    def columns_to_cap(self) -> tuple[int, ...]:
        return () if self.is_share else (self.column,)

    def tangent(self, means: Floats) -> Tangent:
        distance = super().tangent(means - [self.origin, 0])
        return Tangent(level=self.origin + distance.level, slopes=distance.slopes)

    def totals(self, tally: Tally) -> Floats:
        counts = tally.column(self.denominator).arm_total
        return super().totals(tally) + self.origin * (counts - tally.arm_visitors)

    def labelled(self, values: Tally, tally: Tally) -> Tally:
        per = "row" if self.of_rows else None
        return replace(values, columns=(self.name,), is_share=self.is_share, denominator=per)


@dataclass(frozen=True, kw_only=True)
class Quantile(Ratio):
    """A quantile of rows. Each row holds its linear effect on it, so they average to the quantile."""

    @property
    def columns_with_outliers(self) -> tuple[int, ...]:
        return ()

    @property
    def may_be_rare(self) -> bool:
        return False

    def totals(self, tally: Tally) -> Floats:
        """The rows, since a quantile has no total."""
        return tally.column(self.denominator).arm_total

    def labelled(self, values: Tally, tally: Tally) -> Tally:
        return replace(values, columns=(self.name,), denominator="row", is_quantile=True)


@dataclass(frozen=True, kw_only=True)
class Unreadable(Metric):
    """A further metric whose column could not be read."""

    reason: str

    def check(self, tally: Tally) -> None:
        raise InputError(self.reason)
