"""Reshape a table so that it has a column for the arm and one for each count."""

from collections import defaultdict
from dataclasses import replace

import narwhals as nw

from bestarm.reading import vocabulary as v
from bestarm.reading.files import of_columns, of_records
from bestarm.reading.spelling import blank
from bestarm.reading.table import ROW, SAMPLE_ROWS, Column, Table, of_frame

_MEASURES = v.PEOPLE | v.VISITS | v.COUNT | v.CONVERSION | v.RATE | v.NEGATION | v.FAILURE


def with_arm_column(table: Table) -> Table:
    reshaped = _transposed(table) or _unpaired(table) or _stacked(table)
    note = "The arms are across the columns."
    if reshaped is None:
        reshaped, note = (
            _pivoted(table) or _fractions(table),
            "Put each count in a column of its own.",
        )
    if reshaped is None:
        return table
    notes = (*table.notes, note)
    careful = table.careful
    return replace(
        reshaped, notes=notes, separator=table.separator, sheet=table.sheet, careful=careful
    )


def _transposed(table: Table) -> Table | None:
    """The first column names measures, such as Click and No-click."""
    if table.sampled > 30 or _has_arm_column(table):
        return None
    for named in table.columns.values():
        labels = named.cells
        measures = [c for c in labels if v.means(c, _MEASURES) or c.lower() in v.YES | v.NO]
        is_pair = len(labels) == 2 and sum(map(v.is_negative, measures)) == 1
        if len(named.labels) < len(labels) or not (
            is_pair or 2 * len(measures) > max(len(labels), 2)
        ):
            continue
        arms = [c for c in table.columns.values() if c is not named and c.is_number]
        if len(arms) < 2 or any(v.is_audience(arm.name) for arm in arms[:2]):
            continue
        rows = {label: [arm.cells[at] or None for arm in arms] for at, label in enumerate(labels)}
        return of_columns({"arm": [arm.name for arm in arms]} | rows)
    return None


def _pivoted(table: Table) -> Table | None:
    """A column says what each row counts, such as page_view or purchase."""
    counts = [c for c in table.columns.values() if c.is_number and not _is_incidental(c)]
    for named in table.columns.values():
        seen = [label for label in named.labels if v.is_audience(label) and not v.is_total(label)]
        if (
            len(counts) != 1
            or table.sampled >= SAMPLE_ROWS
            or not seen
            or v.means(named.name, v.ARM | v.ARM_LIKE)
        ):
            continue
        keys = [c for c in table.columns.values() if c is not named and c is not counts[0]]
        rows: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        for label, count, *key in zip(
            named.cells, counts[0].cells, *(c.cells for c in keys), strict=True
        ):
            rows[tuple(key)] |= dict(zip((c.name for c in keys), key, strict=True)) | {label: count}
        is_grid = table.sampled == len(rows) * len(named.labels)
        if keys and is_grid and any(map(v.is_conversion, named.labels)):
            return of_records(rows.values())
    return None


def _fractions(table: Table) -> Table | None:
    """One column holds both counts, as in 100/2000."""
    for column in table.columns.values():
        parts = [cell.split("/") for cell in column.cells]
        named = v.is_conversion(column.name) and "/" in column.name
        if named and table.sampled < SAMPLE_ROWS and all(len(pair) == 2 for pair in parts):
            others = {c.name: c.cells for c in table.columns.values() if c is not column}
            return of_columns(
                others | dict(zip(column.name.split("/", 1), zip(*parts, strict=True), strict=True))
            )
    return None


def _unpaired(table: Table) -> Table | None:
    """Each arm has its own columns, such as "A visitors" and "A conversions"."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for name, column in table.columns.items():
        parts = name.replace("_", " ").replace(":", " ").replace("(", " ").replace(")", " ").split()
        measure = " ".join(part for part in parts if v.means(part, _MEASURES))
        arm = " ".join(part for part in parts if not v.means(part, _MEASURES)).strip(" -")
        if measure and arm and column.is_number:
            groups[arm][measure.lower()] = name
    shared = [m for m in next(iter(groups.values()), {}) if all(m in g for g in groups.values())]
    if len(groups) < 2 or len(shared) < 2 or _has_arm_column(table):
        return None
    used = {name for group in groups.values() for name in group.values()}
    return _concatenated(table, {arm: {m: g[m] for m in shared} for arm, g in groups.items()}, used)


def _stacked(table: Table) -> Table | None:
    """Each column holds one arm's values."""
    columns = [c for c in table.columns.values() if c.labels and not _is_incidental(c)]
    if len(columns) < 2 or not all(column.is_measure for column in columns):
        return None
    shared = frozenset.intersection(*(frozenset(v.words(column.name)) for column in columns))
    for column in columns:
        own = " ".join(word for word in v.words(column.name) if word not in shared)
        if v.mentions(own, _MEASURES | v.VALUE) or v.is_past_tense(own) or v.is_id(own):
            return None
    named_as_arms = any(v.mentions(column.name, v.CONTROL) for column in columns)
    alike = len({column.flag is None for column in columns}) == 1
    if "field" in shared or not (named_as_arms or (alike and not _has_arm_column(table))):
        return None
    stacked = _concatenated(
        table, {c.name: {"value": c.name} for c in columns}, set(table.columns)
    ).frame
    return of_frame(stacked.filter(~blank("value", is_text=True)))


def _is_incidental(column: Column) -> bool:
    return column.is_date or v.means(column.name, v.TIME | v.REMARK) or is_row_number(column)


def is_row_number(column: Column) -> bool:
    first = column.cells[0]
    if first not in ("0", "1"):
        return False
    counting = list(column.cells) == [str(int(first) + at) for at in range(len(column.cells))]
    return counting and (v.mentions(column.name, v.ROW_NUMBER) or not v.words(column.name))


def _has_arm_column(table: Table) -> bool:
    return any(v.means(name, v.ARM, v.TEST) for name in table.columns)


def _concatenated(table: Table, arms: dict[str, dict[str, str]], used: set[str]) -> Table:
    kept = [name for name in table.frame.collect_schema() if name not in used]
    parts = [
        table.frame.with_columns(nw.lit(arm).alias("arm")).select(
            *(name for name in kept if name != ROW),
            "arm",
            *(nw.col(name).cast(nw.String).alias(measure) for measure, name in columns.items()),
            *(name for name in kept if name == ROW),
        )
        for arm, columns in arms.items()
    ]
    return of_frame(nw.concat(parts))
