"""A quantile of rows, as a value on each row whose mean and variance are the quantile's.

The share of rows under an arm's quantile is a ratio of unit totals, so its standard error allows for
several rows a unit. The quantiles that far either side give the quantile's own.
"""

import math
from typing import Any

import narwhals as nw

from bestarm.reading.linking.frames import as_number, kept
from bestarm.reading.sources.table import Frame, collect, looked_up

_Z = 1.96
_FEWEST_BEYOND = 3  # rows on each side; with fewer the quantile could be anywhere
_BETWEEN_TIES = 1.1


def linearized(
    frame: Frame, value: nw.Expr, group: nw.Expr, unit: str | None, share: float
) -> nw.Expr:
    """Return each row's value, for rows of a `frame` in which `group` tells the arms apart."""
    cells = {"group": group, "value": value} | ({"unit": nw.col(unit)} if unit else {})
    rows = kept(frame.select(**cells).drop_nulls(["group", "value"]))
    own = nw.col("value")
    arms = _by_group(
        rows, quantile=own.quantile(share, "linear"), lowest=own.min(), highest=own.max()
    )
    if not arms:
        return value

    def each(key: nw.Expr, name: str) -> nw.Expr:
        return looked_up(frame, key, {at: float(arm[name]) for at, arm in arms.items()})

    def is_under(value: nw.Expr, key: nw.Expr) -> nw.Expr:
        """Where the quantile is the highest value, its ties count as above it."""
        return as_number((value <= each(key, "quantile")) & (value < each(key, "highest")))

    marked = rows.with_columns(
        under=is_under(own, nw.col("group")),
        tied=as_number(own == each(nw.col("group"), "quantile")),
        rows=as_number(~own.is_null()),
    )
    for name, sums in _sums_over_units(marked, unit is not None).items():
        arms[name] |= sums | _errors(sums, share)
    reaches = sorted({arm["reach"] for arm in arms.values()})
    ends = {
        f"{end}{at}": own.quantile(min(max(share + side * reach, 0), 1), "linear")
        for at, reach in enumerate(reaches)
        for end, side in (("low", -1), ("high", 1))
    }
    for name, found in _by_group(rows, **ends).items():
        arm, at = arms[name], reaches.index(arms[name]["reach"])
        error = _error_of_quantile(arm, found[f"low{at}"], found[f"high{at}"], share)
        arm["slope"] = error / arm["seen_error"] if arm["seen_error"] else 0.0
    effect = each(group, "slope") * (each(group, "seen") - is_under(value, group))
    return nw.when(~value.is_null()).then(each(group, "quantile") + effect)


def _by_group(rows: Frame, /, **aggregates: nw.Expr) -> dict[str, dict[str, Any]]:
    found = collect(rows.group_by("group").agg(**aggregates))
    return {row["group"]: row for row in found.iter_rows(named=True)}


def _sums_over_units(marked: Frame, has_units: bool) -> dict[str, dict[str, Any]]:
    parts = nw.col("under", "tied", "rows")
    units = marked.group_by("group", "unit").agg(parts.sum()) if has_units else marked
    under, rows = nw.col("under"), nw.col("rows")
    units = units.with_columns(under2=under * under, rows2=rows * rows, cross=under * rows)
    names = "under", "tied", "rows", "under2", "rows2", "cross"
    return _by_group(units, **{name: nw.col(name).sum() for name in names})


def _errors(sums: dict[str, Any], share: float) -> dict[str, float]:
    """With ties, the share that is seen under the quantile is not the one that was asked for."""
    seen = sums["under"] / sums["rows"]
    squares = sums["under2"] - 2 * seen * sums["cross"] + seen**2 * sums["rows2"]
    seen_error = math.sqrt(max(squares, 0)) / sums["rows"]
    error = seen_error * math.sqrt(share * (1 - share) / (seen * (1 - seen))) if seen_error else 0.0
    # Arms share a few reaches, since each is a column of one query.
    reach = 2 ** (math.ceil(4 * math.log2(_Z * error)) / 4) if error else 0.0
    return {"seen": seen, "seen_error": seen_error, "error": error, "reach": reach}


def _error_of_quantile(arm: dict[str, Any], low: float, high: float, share: float) -> float:
    reach, quantile = arm["reach"], arm["quantile"]
    if arm["rows"] * min(share, 1 - share) < _FEWEST_BEYOND:
        return float(arm["highest"] - arm["lowest"])
    if arm["tied"] / arm["rows"] > max(arm["error"], 1 / arm["rows"]):
        # The quantile then jumps between a few values, and one jump must not pass for a difference.
        return float(_BETWEEN_TIES * max(high - quantile, quantile - low) / _Z)
    covered = min(share + reach, 1) - max(share - reach, 0)
    return float((high - low) / covered * arm["error"]) if covered else 0.0
