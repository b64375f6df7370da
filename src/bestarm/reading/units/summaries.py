"""Reduce rows to one summary per test, arm, period and segment, inside the engine that holds them.

A group has its keys, `rows` and `units`. For the column numbered 0 it has `known0` (the units that
have a value), `total0`, `squares0`, `lowest0`, `highest0`, and for an amount
`absolute0` and `nonzero0`; and for a pair, `cross0_1`.
"""

from collections.abc import Sequence

import narwhals as nw
import polars as pl

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.reading.sources.table import ORIGIN, ROW, SAMPLE_ROWS, Frame, as_ones, collect
from bestarm.reading.units.layout import Layout, pairs_among
from bestarm.reading.units.rows import Rows

MAX_GROUPS = 5_000_000


def summarize_rows(rows: Rows) -> pl.DataFrame:
    """Summarize the rows as they are, with the worst `fault` of each measure."""
    layout = rows.layout
    count = len(layout.measures)
    more = {f"fault{at}": nw.col(f"fault{at}").max() for at in range(count)}
    more["rows"] = nw.len()
    pairs = pairs_among((own.positions for own in layout.metrics), layout.covariates)
    if not layout.per_unit:
        return _summarize_totals(rows, pairs, more)
    if layout.converted_at:
        more["early"] = as_ones(nw.col("early"), nw.Int64).sum()
    if layout.spec.cap is not None:
        pairs = []  # the second pass has the products of the capped values
    return summarize_units(rows.frame, layout.group_keys, count, pairs, layout, more)


def summarize_units(
    frame: Frame,
    keys: list[str],
    count: int,
    pairs: Sequence[tuple[int, int]],
    layout: Layout,
    more: dict[str, nw.Expr],
) -> pl.DataFrame:
    """Summarize `count` columns."""
    if layout.purpose.keeps_values:  # units whose outcomes differ stay apart
        frame, keys = frame.with_columns(value=nw.col("value0")), [*keys, "value"]
    values = [nw.col(f"value{at}") for at in range(count)]
    sums = dict(more, units=nw.len())
    for at, value in enumerate(values):
        sums[f"known{at}"] = value.count()
        sums[f"total{at}"] = value.sum()
        sums[f"squares{at}"] = value.var()
        sums[f"lowest{at}"] = value.min()
        sums[f"highest{at}"] = value.max()
    for at in layout.amounts:
        parts = {
            f"absolute{at}": values[at].abs(),
            f"nonzero{at}": (values[at] != 0).cast(nw.Int32),
        }
        frame = frame.with_columns(**parts)
        sums |= {name: nw.col(name).sum() for name in parts}

    # Products are taken about typical values, or those of large values would lose their digits.
    typical = _first_means(frame, values, layout.is_small) if pairs else []
    for i, j in pairs:
        product = (values[i] - typical[i]) * (values[j] - typical[j])
        frame = frame.with_columns(product.alias(f"cross{i}_{j}"))
        sums[f"cross{i}_{j}"] = nw.col(f"cross{i}_{j}").sum()
    groups = _collected(frame.group_by(keys).agg(**sums), layout)
    groups = groups.with_columns(part for at in range(count) for part in _finished(at))
    if pairs:
        groups = groups.with_columns(_about_own_means(i, j, typical) for i, j in pairs)
    return groups


def _first_means(frame: Frame, values: list[nw.Expr], is_small: bool) -> list[float]:
    means = frame.head(SAMPLE_ROWS).select(value.mean() for value in values)
    return [mean or 0.0 for mean in collect(means, at_once=is_small).row(0)]


def _finished(at: int) -> list[pl.Expr]:
    lowest, highest = pl.col(f"lowest{at}"), pl.col(f"highest{at}")
    squares = pl.col(f"squares{at}") * (pl.col(f"known{at}") - 1.0)
    return [
        pl.col(f"^(total|absolute|nonzero){at}$").fill_null(0),
        lowest.fill_null(float("inf")),
        highest.fill_null(float("-inf")),
        # An engine's running variance of equal values is not always exactly zero.
        pl.when(lowest < highest).then(squares).otherwise(0.0),
    ]


def _about_own_means(i: int, j: int, typical: list[float]) -> pl.Expr:
    units = pl.col("units")
    gap_i = pl.col(f"total{i}") - typical[i] * units
    gap_j = pl.col(f"total{j}") - typical[j] * units
    return (pl.col(f"cross{i}_{j}") - gap_i * gap_j / units).fill_null(0)


def _summarize_totals(
    rows: Rows, pairs: Sequence[tuple[int, int]], more: dict[str, nw.Expr]
) -> pl.DataFrame:
    layout, names = rows.layout, rows.frame.collect_schema().names()
    positions = range(len(layout.measures))
    sums = dict(more, units=nw.col("units").sum())
    sums |= {f"total{at}": nw.col(f"value{at}").sum() for at in positions}
    sums |= {place: nw.col(place).min() for place in (ROW, ORIGIN) if place in names}
    keys = [*layout.group_keys, "left_out"]
    if layout.has_means:
        # Rows with different means stay apart, and are merged later without loss of precision.
        keys.append("mean")
        sums["squares0"] = nw.col("squares").sum()
    groups = _collected(rows.frame.group_by(keys).agg(**sums), layout)

    units, totals = pl.col("units"), [pl.col(f"total{at}") for at in positions]
    derived = {f"known{at}": units for at in positions}
    for at in positions[layout.has_means :]:
        derived[f"squares{at}"] = (totals[at] * (1 - totals[at] / units)).fill_nan(0)
    for i, j in pairs:  # those who took a step are among those who took the one before
        both = pl.min_horizontal(totals[i], totals[j])
        derived[f"cross{i}_{j}"] = (both - totals[i] * totals[j] / units).fill_nan(0)
    return groups.with_columns(**derived)


def _collected(groups: Frame, layout: Layout) -> pl.DataFrame:
    found = collect(groups.head(MAX_GROUPS + 1), at_once=layout.is_small).to_polars()
    if len(found) > MAX_GROUPS:
        named = ", ".join(option(name) for name in ("arm", "by", "time", "segment", "cluster"))
        raise InputError(
            f"The rows fall into over {MAX_GROUPS:,} groups, which is the limit. Check that none "
            f"of {named} names an ID column."
        )
    return found
