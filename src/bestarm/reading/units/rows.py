"""Turn each row into keys, numbers and fault codes. These are expressions: nothing is read yet."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import polars as pl

from bestarm.core.errors import Choice
from bestarm.reading import times
from bestarm.reading.clustering import NO_ID
from bestarm.reading.dates import DAY
from bestarm.reading.formulas import ABOVE_ZERO, LISTED, PRESENT, Term
from bestarm.reading.sources.table import ORIGIN, ROW, Column, Frame, Table, as_ones
from bestarm.reading.units import totals
from bestarm.reading.units.faults import NO_ARM, Cell, Fault, code_of
from bestarm.reading.units.layout import Layout, Measure
from bestarm.reading.units.numbers import Numbers, is_present, numbers_of, quick_type

JOINER = " / "  # between the labels of a key that has several columns


@dataclass(frozen=True)
class Rows:
    """A table's rows in the one form that the later steps read.

    Attributes:
        frame: The layout's keys as they are spelled, and for each measure `value0`, `fault0` and
            so on. A unit's row may have `unit`, `cluster`, `moment` and `early`; for totals see `totals`.
        faults: For each measure, what its codes stand for.
        counts_days: Whether `period` counts the days since 1970.
        has_own_clusters: Whether the units in no cluster have been given one each.
    """

    frame: Frame
    layout: Layout
    faults: list[list[Fault]]
    counts_days: bool = False
    notes: tuple[str, ...] = ()
    has_own_clusters: bool = False


def rows_of(table: Table, layout: Layout, more: Mapping[str, nw.Expr] | None = None) -> Rows:
    """`more` are further cells for each row."""
    frame = table.typed(_quick_types(table, layout)) if table.typed else table.frame
    schema = frame.collect_schema()
    cells = {key: _label(columns) for key, columns in layout.keys.items()}
    cells |= {place: nw.col(place) for place in (ROW, ORIGIN) if place in schema}
    cells |= more or {}
    if layout.clustering:
        cells["cluster"] = layout.clustering.key(table, schema)
    if not layout.per_unit:
        frame, faults, notes = totals.rows_of(table, frame, layout, cells)
        return Rows(frame, layout, faults, notes=notes)

    counts_days = False
    if "period" in layout.keys:
        (time,) = layout.keys["period"]
        cells["period"], counts_days = times.days_of(table, time, schema[time.key])
        if "segment" in layout.keys and layout.unit and times.has_clock(time):
            cells["moment"] = times.seconds_of(table, time, schema[time.key])
    if layout.unit:
        cells["unit"] = _unit(layout.unit, schema)
    faults = []
    for at, measure in enumerate(layout.measures):
        cell = Cell(f"value{at}", measure.term.column.name)
        numbers = _numbers(table, measure, schema, layout)
        cells[cell.part] = numbers.value
        cells[f"{cell.part}_blank"] = numbers.is_blank
        cells[f"{cell.part}_raw"] = nw.col(measure.term.column.key)
        if measure.term.order:
            cells[f"order{at}"] = _unit(measure.term.order, schema)
        faults.append([cell.unreadable(numbers.wanted), cell.too_large()])
    if layout.spec.conversions:
        faults[0][1] = _neither_yes_nor_no(layout.outcome)
    if layout.converted_at:
        cells["early"] = _is_early(table, layout.converted_at, layout.keys["period"][0], schema)

    frame = frame.select(**cells)
    frame = frame.with_columns(**{f"fault{at}": code_of(own) for at, own in enumerate(faults)})
    if layout.converted_at:
        is_early = nw.col("early").fill_null(False) & (nw.col("value0").fill_null(0) != 0)
        counted = nw.when(is_early).then(0.0).otherwise(nw.col("value0"))
        frame = frame.with_columns(value0=counted, early=is_early)
    return Rows(frame, layout, faults, counts_days)


def _label(columns: tuple[Column, ...]) -> nw.Expr:
    if not columns:
        return nw.lit(NO_ARM)
    if len(columns) == 1:
        return nw.col(columns[0].key)
    parts = [column.text for column in columns]
    return nw.concat_str(parts, separator=JOINER)


def with_own_clusters(rows: Rows) -> Rows:
    """A unit in no cluster is one of its own. Its label sorts last, for a unit's other rows to win."""
    own = "unit" if rows.layout.unit else ROW
    if own not in rows.frame.columns:
        return rows
    alone = nw.concat_str(nw.lit("\uffee"), nw.col(own).cast(nw.String))
    cluster = nw.coalesce(nw.col("cluster").cast(nw.String), alone)
    return replace(rows, frame=rows.frame.with_columns(cluster=cluster), has_own_clusters=True)


def _unit(column: Column, schema: Any) -> nw.Expr:
    if schema[column.key] != nw.String:
        return nw.col(column.key)
    unit = nw.col(column.key).str.strip_chars()
    return nw.when(~unit.is_in(NO_ID)).then(unit)


def _numbers(table: Table, measure: Measure, schema: Any, layout: Layout) -> Numbers:
    column = measure.term.column
    dtype, never = schema[column.key], nw.lit(False)
    if measure.term.test == LISTED:
        return Numbers(nw.lit(1.0), never)
    if label := measure.category or measure.term.label:
        matches = column.text.str.to_lowercase() == label.lower()
        return Numbers(as_ones(matches.fill_null(False)), never)
    if measure.term.test == PRESENT:
        return Numbers(as_ones(is_present(column, dtype)), never)
    numbers = numbers_of(table, column, dtype, "value", layout.spec.decimal)
    if measure.term.test == ABOVE_ZERO:
        is_above = as_ones(numbers.value > 0)
        return Numbers(nw.when(numbers.is_blank).then(0.0).otherwise(is_above), never)
    return numbers


def _neither_yes_nor_no(outcome: Term) -> Fault:
    cell = Cell("value0", outcome.column.name)
    return cell.which(
        (cell.number != 0) & (cell.number != 1),
        "is neither 0 nor 1. Correct it, or say what the column holds.",
        Choice("conversions", str(Term(outcome.column, ABOVE_ZERO)), "any amount is a conversion"),
        Choice("value", cell.name, "compare the amounts"),
        Choice("visitors", "COL", "the rows are totals", is_example=True),
    )


def _is_early(table: Table, conversion: Column, exposure: Column, schema: Any) -> nw.Expr:
    """Mark the rows that converted before their exposure; by days, if either has no clock."""
    exposed = times.seconds_of(table, exposure, schema[exposure.key])
    converted = times.seconds_of(table, conversion, schema[conversion.key])
    if times.has_clock(exposure) and times.has_clock(conversion):
        return converted < exposed
    return (converted / DAY).floor() < (exposed / DAY).floor()


def _quick_types(table: Table, layout: Layout) -> dict[str, Any]:
    """Let the file's scanner parse the columns whose first rows are plain."""
    types: dict[str, Any] = {}
    ids = [layout.unit] if layout.unit else []
    if layout.clustering and layout.per_unit and not layout.clustering.is_switchback:
        ids += layout.clustering.columns
    for column in ids:
        if all(re.fullmatch(r"0|[1-9]\d{0,17}", cell) for cell in column.labels):
            types[column.key] = pl.Int64
    if layout.per_unit and layout.spec.decimal != "comma":
        for measure in layout.measures:
            if measure.category is None and measure.term.test in (None, ABOVE_ZERO):
                types[measure.term.column.key] = quick_type(table, measure.term.column)
    return types
