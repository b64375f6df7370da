"""Reshape a table so that it has a column for the arm and one for each count.

Each function here returns None for a table that does not have its shape.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import narwhals as nw

from bestarm.reading import vocabulary as v
from bestarm.reading.sources.records import of_columns, of_records
from bestarm.reading.sources.table import ORIGIN, ROW, Column, Table, of_frame
from bestarm.reading.spelling import blank

ARM = "arm"  # the column that reshaping makes
_COUNTS = v.PEOPLE | v.VISITS | v.COUNT | v.CONVERSION | v.RATE | v.NEGATION | v.FAILURE
_SPREADS = v.SPREAD | v.VARIANCE | v.STANDARD_ERROR
_ACROSS = "The arms are across the columns."
_APART = "Put each count in a column of its own."


class Reshaper(NamedTuple):
    reshape: Callable[[Table], Table | None]
    note: str
    needs: str


def reshaped(table: Table, shape: str, is_stated: bool = False) -> Table | None:
    """If the user states that a table is transposed, its first column needs no known names."""
    reshaper = RESHAPERS[shape]
    new = reshaper.reshape(table)
    if new is None and is_stated and shape == "transposed":
        new = _turned(table, next(iter(table.columns.values())))
    if new is None:
        return None
    return replace(
        new,
        notes=(*table.notes, reshaper.note),
        separator=table.separator,
        sheet=table.sheet,
        shown_as_percent=table.shown_as_percent,
    )


def _transposed(table: Table) -> Table | None:
    """A column names the measures, such as Click and No-click, and each other is an arm."""
    if table.sampled > 30 or _has_arm_column(table):
        return None
    first, *others = table.columns.values()
    are_arms = v.are_lettered([column.name for column in others])
    for named in table.columns.values():
        is_above_arms = named is first and are_arms and any(map(v.is_audience, named.cells))
        if (is_above_arms or _lists_measures(named)) and (new := _turned(table, named)):
            return new
    return None


def _turned(table: Table, named: Column) -> Table | None:
    arms = [c for c in table.columns.values() if c is not named and c.is_number]
    if len(arms) < 2 or not table.is_complete or any(v.is_audience(arm.name) for arm in arms[:2]):
        return None
    columns: dict[str, list[str | None]] = {ARM: [arm.name for arm in arms]}
    for row, measure in enumerate(named.cells):
        columns[measure] = [arm.cells[row] or None for arm in arms]
    return of_columns(columns)


def _lists_measures(column: Column) -> bool:
    labels = column.cells
    measures = [c for c in labels if v.means(c, _COUNTS) or c.lower() in v.YES | v.NO]
    is_yes_and_no = len(labels) == 2 and sum(map(v.is_negative, measures)) == 1
    are_distinct = len(column.labels) == len(labels)
    return are_distinct and (is_yes_and_no or 2 * len(measures) > max(len(labels), 2))


def _paired(table: Table) -> Table | None:
    """Each arm has its own columns, such as "A visitors" and "A conversions"."""
    arms: dict[str, dict[str, Column]] = defaultdict(dict)
    for column in table.columns.values():
        words = re.split(r"[\s_:()]+", column.name)
        measure = [word for word in words if v.means(word, _COUNTS | v.MEAN | v.MONEY | _SPREADS)]
        arm = " ".join(word for word in words if word not in measure).strip(" -")
        if measure and arm and column.is_number:
            arms[arm][" ".join(measure).lower()] = column
    # A column of a measure that is not known here looks like an arm with a single column.
    used = [column for own in arms.values() for column in own.values()]
    arms = {arm: own for arm, own in arms.items() if len(own) > 1}
    if len(arms) < 2:
        return None
    first = next(iter(arms.values()))
    shared = [measure for measure in first if all(measure in own for own in arms.values())]
    # Beside an arm column, only whole summaries are sure to be those of two arms.
    are_summaries = any(v.means(measure, _SPREADS) for measure in shared) and len(shared) > 2
    if len(shared) < 2 or (_has_arm_column(table) and not are_summaries):
        return None
    kept = [column for column in table.columns.values() if column not in used]
    measures = {arm: {name: own[name] for name in shared} for arm, own in arms.items()}
    return _one_arm_below_another(table, measures, kept)


def _stacked(table: Table) -> Table | None:
    """Each column holds one arm's values."""
    columns = [c for c in table.columns.values() if c.labels and not _is_incidental(c)]
    if len(columns) < 2 or not all(column.is_measure for column in columns):
        return None
    shared = frozenset.intersection(*(frozenset(v.words(column.name)) for column in columns))
    for column in columns:
        own = " ".join(word for word in v.words(column.name) if word not in shared)
        is_outcome = v.mentions(own, _COUNTS | v.VALUE) or v.is_past_tense(own)
        if is_outcome or v.is_id(own) or v.means(own, v.TRAIT):
            return None
    named_as_arms = any(v.mentions(column.name, v.CONTROL) for column in columns)
    are_alike = len({column.flag is None for column in columns}) == 1
    if "field" in shared or not (named_as_arms or (are_alike and not _has_arm_column(table))):
        return None
    values = {column.name: {"value": column} for column in columns}
    stacked = _one_arm_below_another(table, values, [])
    return of_frame(stacked.frame.filter(~blank(nw.col("value"), is_text=True)))


def _pivoted(table: Table) -> Table | None:
    """A column says what each row counts, such as page_view or purchase."""
    counts = [c for c in table.columns.values() if c.is_number and not _is_incidental(c)]
    if len(counts) != 1 or not table.is_complete:
        return None
    (count,) = counts
    for named in filter(_names_events, table.columns.values()):
        keys = [c for c in table.columns.values() if c is not named and c is not count]
        records: dict[tuple[str, ...], dict[str, str]] = {}
        for row, event in enumerate(named.cells):
            cells = {column.name: column.cells[row] for column in keys}
            records.setdefault(tuple(cells.values()), cells)[event] = count.cells[row]
        if keys and table.sampled == len(records) * len(named.labels):
            return of_records(records.values())
    return None


def _names_events(column: Column) -> bool:
    has_audience = any(v.is_audience(label) and not v.is_total(label) for label in column.labels)
    has_conversion = has_audience and any(map(v.is_conversion, column.labels))
    return has_conversion and not v.means(column.name, v.ARM | v.ARM_LIKE)


def _fractions(table: Table) -> Table | None:
    """One column holds both counts, as in 100/2000."""
    for column in table.columns.values():
        if not (table.is_complete and "/" in column.name and v.is_conversion(column.name)):
            continue
        pairs = [cell.split("/") for cell in column.cells]
        if all(len(pair) == 2 for pair in pairs):
            columns = {c.name: c.cells for c in table.columns.values() if c is not column}
            top, bottom = column.name.split("/", 1)
            columns[top] = [pair[0] for pair in pairs]
            columns[bottom] = [pair[1] for pair in pairs]
            return of_columns(columns)
    return None


def _is_incidental(column: Column) -> bool:
    return column.is_date or v.means(column.name, v.TIME | v.REMARK) or column.is_row_number


def _has_arm_column(table: Table) -> bool:
    return any(map(v.names_arms, table.columns))


def _one_arm_below_another(
    table: Table, arms: dict[str, dict[str, Column]], kept: list[Column]
) -> Table:
    places = [key for key in table.frame.collect_schema() if key in (ROW, ORIGIN)]
    kept = [column for column in kept if column.name != ARM]
    parts = [
        table.frame.select(
            *places,
            *(nw.col(column.key).alias(column.name) for column in kept),
            nw.lit(arm).alias(ARM),
            *(nw.col(own.key).cast(nw.String).alias(name) for name, own in measures.items()),
        )
        for arm, measures in arms.items()
    ]
    return of_frame(nw.concat(parts))


RESHAPERS = {
    "transposed": Reshaper(_transposed, _ACROSS, "each arm has a column, and each count a row"),
    "paired": Reshaper(_paired, _ACROSS, "each arm has columns such as A visitors and A orders"),
    "stacked": Reshaper(_stacked, _ACROSS, "each column holds one arm's values"),
    "pivoted": Reshaper(_pivoted, _APART, "a column says what each row counts"),
    "fractions": Reshaper(_fractions, _APART, "a column holds both counts, as in 14/1000"),
}
