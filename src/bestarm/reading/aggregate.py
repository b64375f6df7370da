"""Reduce rows to one summary per test, arm, period and segment, inside the engine that holds them.

A group has `rows` and `units`, and for each column `visitors`, `total`, `squares`, `lowest` and
`highest`, with the column's number after all but the outcome's.
"""

import narwhals as nw
import polars as pl

from bestarm.core.errors import InputError
from bestarm.reading.measures import Measures, suffix
from bestarm.reading.rows import Rows
from bestarm.reading.table import ROW, SAMPLE_ROWS, Frame, collect

MAX_GROUPS = 5_000_000


def summarize(rows: Rows) -> pl.DataFrame:
    """Summarize the rows as they are, with the worst `fault` in each column."""
    faults = {
        name: nw.col(name).max()
        for name in (f"fault{suffix(at)}" for at in (0, *rows.measures.extras))
    }
    if rows.layout.per_visitor:
        return summarize_visitors(
            rows.frame, rows.keys, rows.measures, rows.keeps_values, rows=nw.len(), **faults
        )
    names = rows.frame.collect_schema().names()
    sums: dict[str, nw.Expr] = {
        name: nw.col(name).sum() for name in ("visitors", "total", "squares") if name in names
    }
    sums |= {f"total{at}": nw.col(f"outcome{at}").sum() for at in rows.measures.extras}
    first = [nw.col(ROW).min()] if ROW in names else []
    # Rows with different means stay apart, and are merged later without loss of precision.
    keys = [*rows.keys, "subtotal", *(["mean"] if "mean" in names else [])]
    groups = _collected(rows.frame.group_by(keys).agg(*first, **sums, rows=nw.len(), **faults))
    if "mean" in names:
        groups = groups.with_columns(total=pl.col("mean") * pl.col("visitors"))
    counts = {
        at: pl.col(f"total{suffix(at)}")
        for at in (*[0] * ("mean" not in names), *rows.measures.extras)
    }
    return groups.with_columns(
        (total * (1 - total / pl.col("visitors"))).fill_nan(0).alias(f"squares{suffix(at)}")
        for at, total in counts.items()
    )


def summarize_visitors(
    frame: Frame, keys: list[str], measures: Measures, by_value: bool, **more: nw.Expr
) -> pl.DataFrame:
    if by_value:
        frame, keys = frame.with_columns(value=nw.col("outcome")), [*keys, "value"]
    columns = {at: nw.col(f"outcome{suffix(at)}") for at in (0, *measures.extras)}
    for at, column in columns.items():
        parts = {
            "visitors": column.count(),
            "total": column.sum(),
            "squares": column.var(),
            "lowest": column.min(),
            "highest": column.max(),
        }
        more |= {name + suffix(at): part for name, part in parts.items()}
    # Products are taken about typical values, or those of large values would lose their digits.
    typical = dict.fromkeys(columns, 0.0)
    if pairs := measures.pairs:
        means = collect(
            frame.head(SAMPLE_ROWS).select(column.mean() for column in columns.values())
        ).row(0)
        typical = {at: mean or 0.0 for at, mean in zip(columns, means, strict=True)}
        products = {
            f"cross{i}_{j}": (columns[i] - typical[i]) * (columns[j] - typical[j]) for i, j in pairs
        }
        frame = frame.with_columns(**products)
        more |= {name: nw.col(name).sum() for name in products}
    groups = _collected(frame.group_by(keys).agg(units=nw.len(), **more))
    return groups.with_columns(
        *(part for at in columns for part in _finished(suffix(at))),
        *(
            (
                pl.col(f"cross{i}_{j}")
                - _gap(i, typical[i]) * _gap(j, typical[j]) / pl.col("units")
            ).fill_null(0)
            * (pl.col(f"visitors{suffix(i)}") > 0)
            for i, j in pairs
        ),
        blanks=pl.col("units") - pl.col("visitors"),
    )


def _gap(column: int, typical: float) -> pl.Expr:
    return pl.col(f"total{suffix(column)}") - typical * pl.col("units")


def _finished(end: str) -> list[pl.Expr]:
    lowest, highest = pl.col(f"lowest{end}"), pl.col(f"highest{end}")
    squares = pl.col(f"squares{end}") * (pl.col(f"visitors{end}") - 1.0)
    return [
        pl.col(f"total{end}").fill_null(0),
        lowest.fill_null(float("inf")),
        highest.fill_null(float("-inf")),
        # An engine's running variance of equal values is not always exactly zero.
        pl.when(lowest < highest).then(squares).otherwise(0.0),
    ]


def _collected(groups: Frame) -> pl.DataFrame:
    found = collect(groups.head(MAX_GROUPS + 1)).to_polars()
    if len(found) > MAX_GROUPS:
        raise InputError(
            f"The rows fall into over {MAX_GROUPS:,} groups, which is the limit. Check that --arm, "
            "--by, --time and --segment do not name an ID column."
        )
    return found
