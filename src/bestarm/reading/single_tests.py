"""Read a file as the groups of values, or the table of counts, that a single test takes."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from bestarm.core.arms import MAX_ARMS
from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.spec import NONE, Spec
from bestarm.core.wording import listing, plural_of
from bestarm.reading import Purpose, Reading, Source, open_source, read_one
from bestarm.reading import vocabulary as v
from bestarm.reading.sources.table import Column, Table, collect, text_of
from bestarm.reading.units.layout import Layout
from bestarm.reading.units.rows import rows_of
from bestarm.stats.inputs import Table as Counts

MAX_VALUES = 10**8
Notes = tuple[str, ...]


def read_groups(data: Any, spec: Spec, paired: bool = False) -> tuple[dict[str, Floats], Notes]:
    """Return each arm's values, and notes. A lone column is one group; pairs are two columns."""
    with open_source(data, spec) as source:
        return _groups(source, spec, paired)


def _groups(source: Source, spec: Spec, paired: bool) -> tuple[dict[str, Floats], Notes]:
    if source.tables:
        table = source.tables.first[0]
        columns = [c for c in table.columns.values() if c.labels and not c.is_row_number]
        numbers = [c for c in columns if c.is_measure and not v.is_id(c.name)]
        if paired and len(numbers) != 2:
            found = listing(column.name for column in numbers) or "none"
            raise InputError(
                f"Pairs need two columns of numbers side by side; the file has {found}."
            )
        if paired or len(numbers) == len(columns) == 1:
            return _side_by_side(table, numbers, spec)
    reading = _of_independent_units(read_one(source, spec, Purpose(keeps_values=True)))
    return values_of(reading), reading.reading_notes


def _of_independent_units(reading: Reading) -> Reading:
    if clusters := reading.tally.clusters:
        raise InputError(
            f"Whole {plural_of(clusters.noun)} were randomized, and this test takes each "
            f"{reading.tally.noun} as independent. Use analyze, or pass {option('cluster', 'none')}."
        )
    return reading


def _side_by_side(
    table: Table, columns: list[Column], spec: Spec
) -> tuple[dict[str, Floats], Notes]:
    rows = np.column_stack([_numbers(table, column, spec) for column in columns])
    whole = rows[~np.isnan(rows).any(axis=1)]
    notes = [f"Read {len(whole):,} rows of {listing(column.name for column in columns)}."]
    if len(whole) < len(rows):
        notes.append(f"Left out {len(rows) - len(whole):,} with a blank.")
    groups = {column.name: values for column, values in zip(columns, whole.T, strict=True)}
    return groups, tuple(notes)


def values_of(reading: Reading) -> dict[str, Floats]:
    tally = reading.tally
    if tally.visitors.sum() > MAX_VALUES:
        raise InputError(f"Resampling takes at most {MAX_VALUES:,} visitors. Use a sample of them.")
    if reading.values is not None:
        return reading.values
    if len(reading.metrics[0].columns) > 1:
        raise InputError(
            f"Resampling needs one value a {tally.noun}, and {reading.metrics[0].name} is a ratio. "
            f"Name sum(COL), or pass {option('unit', 'none')} to resample the rows."
        )
    if not tally.is_rate:
        raise InputError(
            "Resampling needs a row per visitor, and this file has only means. Export the rows."
        )
    arms = zip(tally.arms, tally.arm_total.astype(int), tally.arm_visitors.astype(int), strict=True)
    return {arm: np.repeat([1.0, 0.0], [hits, n - hits]) for arm, hits, n in arms}


def read_counts(data: Any, spec: Spec) -> tuple[Counts, Notes]:
    """Return a test's conversions and misses, or any other table of counts, and notes."""
    with open_source(data, spec) as source:
        return _counts(source, spec)


def _counts(source: Source, spec: Spec) -> tuple[Counts, Notes]:
    names_no_column = spec == Spec(sheet=spec.sheet)
    if source.tables and names_no_column and (found := _any_table(source.tables.first[0], spec)):
        return found, (*source.tables.first[0].notes, "Read the file as a table of counts.")
    reading = _of_independent_units(read_one(source, spec))
    tally = reading.tally
    if not tally.is_rate:
        raise InputError(
            f"{tally.columns[0]} holds values, not counts. Use the permutation test for it."
        )
    converted = tally.arm_total.round()  # some may be credited in part
    counts = np.column_stack([converted, tally.arm_visitors - converted])
    return Counts(counts, tally.arms, ("yes", "no")), reading.reading_notes


def _any_table(table: Table, spec: Spec) -> Counts | None:
    """Recognise labelled rows of counts, or two columns of labels with or without a count."""
    columns = [
        c
        for c in table.columns.values()
        if c.labels and not c.is_row_number and not v.is_id(c.name)
    ]
    columns = [column for column in columns if not v.is_total(column.name)]
    labels, numbers = ([c for c in columns if c.is_number == kind] for kind in (False, True))
    if not all(c.is_whole for c in numbers) or any(c.flag or c.is_date for c in labels):
        return None
    if len(labels) == 2 and (
        not numbers or (len(numbers) == 1 and v.means(numbers[0].name, v.COUNT | v.PEOPLE))
    ):
        weights = _numbers(table, numbers[0], spec) if numbers else 1.0
        cells = collect(table.frame.select(nw.col(column.key) for column in labels))
        return _crossed(
            [[text_of(cell) for cell in cells[c.key].to_list()] for c in labels], weights
        )
    if len(labels) != 1 or len(labels[0].labels) < table.sampled or not numbers:
        return None
    names = [c.name for c in numbers] + [cell for cell in labels[0].cells if not v.is_total(cell)]
    is_test = any(map(v.is_audience, names)) or any(v.mentions(name, v.RATE) for name in names)
    if len(numbers) > 1 and (
        is_test
        or (len(numbers) == 2 and not any(map(v.is_negative, names)) and v.is_conversion(names[1]))
    ):
        return None
    kept = [at for at, cell in enumerate(labels[0].cells) if not v.is_total(cell)]
    counts = np.column_stack([_numbers(table, column, spec) for column in numbers])[kept]
    found = Counts(
        counts, tuple(labels[0].cells[at] for at in kept), tuple(c.name for c in numbers)
    )
    return Counts(counts.T, found.columns, found.rows) if len(numbers) == 1 else found


def _crossed(labels: list[list[str]], weights: Floats | float) -> Counts:
    names = [
        [label for label in dict.fromkeys(cells) if label and not v.is_total(label)]
        for cells in labels
    ]
    if max(map(len, names)) > MAX_ARMS:
        raise InputError(
            f"A column has over {MAX_ARMS} labels, which is the limit. It may be an ID."
        )
    positions = [{label: at for at, label in enumerate(own)} for own in names]
    rows, columns = (
        [at.get(cell, -1) for cell in cells] for at, cells in zip(positions, labels, strict=True)
    )
    counts = np.zeros((len(names[0]) + 1, len(names[1]) + 1))  # the last of each takes the rest
    np.add.at(counts, (rows, columns), weights)
    return Counts(counts[:-1, :-1], tuple(names[0]), tuple(names[1]))


def _numbers(table: Table, column: Column, spec: Spec) -> Floats:
    """Read one column, in the order of its rows, with NaN for a blank."""
    alone = Spec(arm=NONE, value=column.name, decimal=spec.decimal)
    as_text = replace(table, typed=None)
    rows = rows_of(as_text, Layout.of(as_text, alone, Purpose()))
    found = collect(rows.frame).to_polars()
    for row in found.filter(found["fault0"] > 0).iter_rows(named=True):
        raise rows.faults[0][row["fault0"] - 1].error(row)
    return found["value0"].to_numpy()
