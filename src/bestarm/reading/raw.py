"""Read a file as the groups of values, or the table of counts, that a single test takes."""

from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from bestarm.core.arms import MAX_ARMS
from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError
from bestarm.core.wording import listing
from bestarm.reading import Options, Reading, read
from bestarm.reading import vocabulary as v
from bestarm.reading.counts import tally_of_pairs
from bestarm.reading.frames import open_tables
from bestarm.reading.layout import Layout
from bestarm.reading.measures import Measures
from bestarm.reading.reshape import is_row_number
from bestarm.reading.rows import rows_of
from bestarm.reading.table import Column, Table, collect, text_of
from bestarm.stats.inputs import Table as Counts

MAX_VALUES = 10**8


def read_groups(
    source: Any, options: Options, paired: bool = False
) -> tuple[dict[str, Floats], tuple[str, ...]]:
    """Return each arm's values, and notes. A lone column is one group; pairs are two columns."""
    if not tally_of_pairs(source):
        source = tables = open_tables(source, options.sheet)
        columns = [c for c in tables[0].columns.values() if c.labels and not is_row_number(c)]
        numbers = [c for c in columns if c.is_measure and not v.is_id(c.name)]
        if paired and len(numbers) != 2:
            found = listing(column.name for column in numbers) or "none"
            raise InputError(
                f"Pairs need two columns of numbers side by side; the file has {found}."
            )
        if paired or len(numbers) == len(columns) == 1:
            rows = np.column_stack([_numbers(tables[0], column, options) for column in numbers])
            whole = rows[~np.isnan(rows).any(axis=1)]
            notes = [f"Read {len(whole):,} rows of {listing(column.name for column in numbers)}."]
            notes += [f"Left out {len(rows) - len(whole):,} with a blank."] * (
                len(whole) < len(rows)
            )
            return {c.name: values for c, values in zip(numbers, whole.T, strict=True)}, tuple(
                notes
            )
    reading = read(source, replace(options, keep_values=True))
    return values_of(reading), reading.notes


def values_of(reading: Reading) -> dict[str, Floats]:
    tally = reading.tally
    if tally.visitors.sum() > MAX_VALUES:
        raise InputError(f"Resampling takes at most {MAX_VALUES:,} visitors. Use a sample of them.")
    if reading.values is not None:
        return reading.values
    if not tally.is_rate:
        raise InputError(
            "Resampling needs a row per visitor, and this file has only means. Export the rows."
        )
    arms = zip(tally.arms, tally.arm_total.astype(int), tally.arm_visitors.astype(int), strict=True)
    return {arm: np.repeat([1.0, 0.0], [hits, n - hits]) for arm, hits, n in arms}


def read_counts(source: Any, options: Options) -> tuple[Counts, tuple[str, ...]]:
    """Return a test's conversions and misses, or any other table of counts, and notes."""
    if not tally_of_pairs(source):
        source = tables = open_tables(source, options.sheet)
        if options == Options(sheet=options.sheet) and (found := _any_table(tables[0], options)):
            return found, (*tables[0].notes, "Read the file as a table of counts.")
    reading = read(source, options)
    tally = reading.tally
    if not tally.is_rate:
        raise InputError(
            f"{tally.columns[0]} holds values, not counts. Use the permutation test for it."
        )
    counts = np.column_stack([tally.arm_total, tally.arm_visitors - tally.arm_total])
    return Counts(counts, tally.arms, ("yes", "no")), reading.notes


def _any_table(table: Table, options: Options) -> Counts | None:
    """Recognise labelled rows of counts, or two columns of labels with or without a count."""
    columns = [
        c
        for c in table.columns.values()
        if c.labels and not is_row_number(c) and not v.is_id(c.name)
    ]
    columns = [column for column in columns if not v.is_total(column.name)]
    labels, numbers = ([c for c in columns if c.is_number == kind] for kind in (False, True))
    if not all(c.is_whole for c in numbers) or any(c.flag or c.is_date for c in labels):
        return None
    if len(labels) == 2 and (
        not numbers or (len(numbers) == 1 and v.means(numbers[0].name, v.COUNT | v.PEOPLE))
    ):
        weights = _numbers(table, numbers[0], options) if numbers else 1.0
        cells = collect(table.frame.select(nw.col(column.name) for column in labels))
        return _crossed(
            [[text_of(cell) for cell in cells[c.name].to_list()] for c in labels], weights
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
    counts = np.column_stack([_numbers(table, column, options) for column in numbers])[kept]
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


def _numbers(table: Table, column: Column, options: Options) -> Floats:
    rows = rows_of(
        replace(table, typed=None),
        Layout(column.name, {"outcome": column.name}),
        replace(options, value=column.name),
        Measures(),
    )
    found = collect(rows.frame.select("arm", "outcome", "fault")).to_polars()
    if len(faulty := found.filter(found["fault"] > 0)):
        raise InputError(rows.describe_faults(faulty)[""])
    return found["outcome"].to_numpy()
