"""Reduce rows to one summary per test, arm and period, inside the engine that holds them."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import polars as pl

from bestarm.errors import InputError
from bestarm.reading.rows import Rows
from bestarm.reading.table import ROW, Frame, collect

MAX_GROUPS = 5_000_000


def summarize(rows: Rows) -> pl.DataFrame:
    """Return the keys with `rows`, `visitors`, `total`, `squares` and the worst `fault`."""
    fault = nw.col("fault").max()
    if rows.layout.per_visitor:
        return _visitor_groups(rows.frame, rows.keys, rows.keeps_values, rows=nw.len(), fault=fault)
    names = rows.frame.collect_schema().names()
    sums = [nw.col(name).sum() for name in ("visitors", "total", "squares") if name in names]
    first = [nw.col(ROW).min()] if ROW in names else []
    # Rows with different means stay apart, and are merged later without loss of precision.
    keys = [*rows.keys, "subtotal", *(["mean"] if "mean" in names else [])]
    groups = _collected(rows.frame.group_by(keys).agg(*sums, *first, rows=nw.len(), fault=fault))
    if "mean" in names:
        return groups.with_columns(total=pl.col("mean") * pl.col("visitors"))
    misses = 1 - pl.col("total") / pl.col("visitors")
    return groups.with_columns(squares=(pl.col("total") * misses).fill_nan(0))


def count_units(rows: Rows) -> tuple[int, bool]:
    """Return how many rows have an ID, and whether any may be repeated."""
    unit = nw.col("unit")
    units = rows.frame.select(unit).drop_nulls()
    if not units.implementation.is_polars():
        named, distinct = collect(units.select(named=unit.count(), distinct=unit.n_unique())).row(0)
        return named, distinct < named
    # Sorting hashes takes eight bytes an ID, a fraction of what a hash table does.
    hashed = units.to_native().select(pl.col("unit").hash()).collect(engine="streaming")
    hashes = hashed.to_series().to_numpy(writable=True)
    hashes.sort()
    return len(hashes), bool((hashes[1:] == hashes[:-1]).any())


def summarize_units(
    rows: Rows, codes: Mapping[str, Mapping[Any, int]], is_rate: bool, all_named: bool
) -> pl.DataFrame:
    """As `summarize`, with each unit once, in its first period. `mixed` units saw several arms.

    `codes` maps each key's spellings to numbers; the result has these numbers as its keys.
    """
    coded = {
        key: nw.col(key).replace_strict(dict(codes[key]), default=-1, return_dtype=nw.Int32)
        for key in rows.keys
    }
    frame = rows.frame.select("unit", "outcome", **coded).filter(nw.col("arm") >= 0)
    outcome, within = nw.col("outcome"), [key for key in rows.keys if key != "test"]
    units = (
        frame.drop_nulls("unit")
        .group_by("unit", *(key for key in rows.keys if key == "test"))
        .agg(
            *(nw.col(key).min() for key in within),
            last_arm=nw.col("arm").max(),
            outcome=outcome.max() if is_rate else outcome.sum(),
            known=outcome.count(),
            rows=nw.len(),
        )
        .select(
            *rows.keys,
            mixed=nw.col("arm") != nw.col("last_arm"),
            outcome=nw.when(nw.col("known") > 0).then(outcome),
            rows=nw.col("rows").cast(nw.Int64),
        )
    )
    nameless = frame.filter(nw.col("unit").is_null()).select(
        *rows.keys, mixed=nw.lit(False), outcome=outcome, rows=nw.lit(1, nw.Int64)
    )
    everyone = units if all_named else nw.concat([units, nameless])
    return _visitor_groups(
        everyone, [*rows.keys, "mixed"], rows.keeps_values, rows=nw.col("rows").sum()
    )


def _visitor_groups(frame: Frame, keys: list[str], by_value: bool, **more: nw.Expr) -> pl.DataFrame:
    outcome = nw.col("outcome")
    if by_value:
        frame, keys = frame.with_columns(value=outcome), [*keys, "value"]
    groups = frame.group_by(keys).agg(
        units=nw.len(),
        visitors=outcome.count(),
        total=outcome.sum(),
        variance=outcome.var(),
        lowest=outcome.min(),
        highest=outcome.max(),
        **more,
    )
    return _collected(groups).with_columns(
        pl.col("total").fill_null(0),
        pl.col("lowest").fill_null(float("inf")),
        pl.col("highest").fill_null(float("-inf")),
        # An engine's running variance of equal values is not always exactly zero.
        squares=pl.when(pl.col("lowest") < pl.col("highest"))
        .then(pl.col("variance") * (pl.col("visitors") - 1.0))
        .otherwise(0.0),
        blanks=pl.col("units") - pl.col("visitors"),
    )


def _collected(groups: Frame) -> pl.DataFrame:
    found = collect(groups.head(MAX_GROUPS + 1)).to_polars()
    if len(found) > MAX_GROUPS:
        raise InputError(
            f"The rows fall into over {MAX_GROUPS:,} groups by test, arm and period, which is the "
            "limit. Check that --arm, --by and --time do not name an ID column."
        )
    return found
