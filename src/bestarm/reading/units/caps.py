"""Cap extreme values at a percentile of all arms together; an arm's own would hide its effect."""

from typing import Any, NamedTuple

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.wording import number
from bestarm.reading.sources.table import Frame, collect, looked_up
from bestarm.reading.units.recipes import Recipes


def positions_to_cap(recipes: Recipes) -> list[int]:
    positions = [at for metric in recipes.metrics for at in metric.columns_to_cap]
    if not positions:
        raise InputError(
            f"{option('cap')} is for values such as revenue, and there are only rates and ratios "
            "here. Drop it."
        )
    return positions


class Capped(NamedTuple):
    """A column to cap, and whether it has any negative values."""

    position: int
    name: str
    has_negatives: bool


def capped(
    units: Frame, counted: nw.Expr, columns: list[Capped], share: float, by_test: bool
) -> tuple[Frame, list[str]]:
    """Return the units with these columns capped, and notes. `counted` units set the caps.

    Zeros are left out of the percentile, or a cap would fall below every sale where few buy.
    """
    notes = []
    for column in columns:
        key = f"value{column.position}"
        value = nw.col(key)
        limits = _limits(units.filter(counted, value != 0), column, share, by_test)
        if column.position > 0:  # with too few values a cap could only hide a guardrail's harm
            limits = [own for own in limits if own["count"] * (1 - share) >= 1]
        if not limits:
            notes.append(f"Did not cap {column.name}: too few of its values are not zero.")
            continue
        low, high = (_limit_of(units, limits, end, by_test) for end in ("low", "high"))
        if column.has_negatives:
            value = nw.when(value < low).then(low).otherwise(value)
        units = units.with_columns(nw.when(value > high).then(high).otherwise(value).alias(key))
        notes.append(
            f"Capped {column.name} {_where(limits, by_test)}, the {100 * share:g}% point of its "
            "values other than zero."
        )
    return units, notes


def _limits(units: Frame, column: Capped, share: float, by_test: bool) -> list[dict[str, Any]]:
    """A cap never carries a value across zero, so small sales stay as they are."""
    value = nw.col(f"value{column.position}")
    figures = {"high": value.quantile(share, "linear"), "count": value.count()}
    if column.has_negatives:
        figures["low"] = value.quantile(1 - share, "linear")
    found = units.group_by("test").agg(**figures) if by_test else units.select(**figures)
    return [
        row | {"low": min(row.get("low", 0.0), 0.0), "high": max(row["high"], 0.0)}
        for row in collect(found).iter_rows(named=True)
        if row["count"]
    ]


def _limit_of(units: Frame, limits: list[dict[str, Any]], end: str, by_test: bool) -> nw.Expr:
    if not by_test:
        return nw.lit(limits[0][end], nw.Float64)
    of_test = {own["test"]: own[end] for own in limits}
    return looked_up(units, nw.col("test"), of_test)


def _where(limits: list[dict[str, Any]], by_test: bool) -> str:
    if by_test:
        return "in each test"
    low, high = limits[0]["low"], limits[0]["high"]
    return f"at {number(low)} and {number(high)}" if low else f"at {number(high)}"
