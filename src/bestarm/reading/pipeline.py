"""The steps from a source to its tests' tallies."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.exceptions import NarwhalsError

from bestarm.core.errors import InputError
from bestarm.core.wording import listing, plural, shorten
from bestarm.reading import aggregate, exported
from bestarm.reading.assemble import Assembler
from bestarm.reading.blanks import Groups, arrays_of, settle_extras
from bestarm.reading.frames import open_tables
from bestarm.reading.labels import Labels, label_keys
from bestarm.reading.layout import Layout, find_layout
from bestarm.reading.measures import Measures, find_measures
from bestarm.reading.options import Options, Reading
from bestarm.reading.reshape import with_arm_column
from bestarm.reading.rows import Rows, rows_of
from bestarm.reading.table import ROW, Column, Table, collect, text_of
from bestarm.reading.visitors import revisit
from bestarm.reading.vocabulary import ARM, TEST, is_total, means

_ENGINE_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, NarwhalsError)
_EVERYONE = "(no column)"
Tests = dict[str, Reading | InputError]


def read_tests(source: Any, options: Options) -> Tests:
    try:
        tables = open_tables(source, options.sheet)
        while True:
            try:
                if exported.COLUMN in tables[0].columns and options.by is None:
                    return _read_export(tables[0], options)
                return _read(*_choose(tables, options))
            except _ENGINE_ERRORS:
                if tables[0].careful is None:
                    raise
                tables = [tables[0].careful()]
    except _ENGINE_ERRORS as error:
        cause = shorten(str(error).partition("\n")[0], 200)
        raise InputError(f"Cannot read the table ({cause}). Export it again.") from None


def _read_export(table: Table, options: Options) -> Tests:
    cells = collect(table.frame.select(exported.COLUMN).drop_nulls().head(1))[
        exported.COLUMN
    ].to_list()
    export = exported.Export.of(str(cells[0]) if cells else "")
    table = replace(
        table, columns={k: c for k, c in table.columns.items() if k not in ("arm", exported.COLUMN)}
    )
    options = replace(export.options(options), is_past=True)  # some arms may have no visitor yet
    (found,) = _read(*_choose([table], options)).values()
    return {"": found if isinstance(found, InputError) else export.restore(found)}


def _choose(tables: list[Table], options: Options) -> tuple[Table, Layout, Options, Measures]:
    """Choose the one sheet that holds a test."""
    usable, errors = [], []
    for table in tables:
        try:
            if options.is_past and options.arm is None:
                table, options = _with_known_arm(table, options)
            named = (
                options.visitors
                or options.unit
                or options.value
                or options.covariate
                or options.metrics
            )
            if options.arm is None and not named:
                table = with_arm_column(table)
            measures, own = find_measures(table, options)
            layout = find_layout(table, own, [extra.name for extra in measures.extras.values()])
            usable.append((table, layout, own, measures))
        except InputError as error:
            errors.append((table.sampled * len(table.columns), error))
    if len(usable) > 1:
        sheets = listing(table.sheet for table, *_ in usable)
        raise InputError(f"The sheets {sheets} could each hold the test. Choose with --sheet NAME.")
    if not usable:
        raise max(errors, key=lambda pair: pair[0])[1]
    return usable[0]


def _with_known_arm(table: Table, options: Options) -> tuple[Table, Options]:
    """Past data is one arm, unless a column plainly names several."""
    if any(means(name, ARM, TEST) for name in table.columns):
        return table, options
    everyone = Column(_EVERYONE, ["all"] * table.sampled)
    frame = table.frame.with_columns(nw.lit("all").alias(_EVERYONE))
    table = replace(table, frame=frame, typed=None, columns={**table.columns, _EVERYONE: everyone})
    return table, replace(options, arm=_EVERYONE)


def _read(table: Table, layout: Layout, options: Options, measures: Measures) -> Tests:
    if not layout.per_visitor and (measures.pairs or options.cap is not None):
        raise InputError(
            "A ratio, a covariate and a cap each need a row per visitor, and these rows are "
            "totals. Export the visitors."
        )
    rows = rows_of(table, layout, options, measures)
    groups = aggregate.summarize(rows)
    notes = [
        *([f"Read the sheet {table.sheet}."] if table.sheet else []),
        *table.notes,
        *rows.notes,
    ]
    if "subtotal" in groups.columns:
        notes += _left_out(groups.filter("subtotal"), "that other rows already count")
        groups = groups.filter(~pl.col("subtotal"))
    labels = label_keys(groups, table, layout)
    coded = groups.with_columns(
        pl.col(key)
        .replace_strict(named.codes, default=-1, return_dtype=pl.Int64)
        .alias(f"{key}_code")
        if named.codes
        else pl.lit(-1).alias(f"{key}_code")
        for key, named in labels.items()
    )
    nameless = pl.any_horizontal(
        pl.col(f"{key}_code") < 0 for key in labels if key in ("arm", "test")
    )
    notes += _explain_nameless(coded.filter(nameless), layout) + labels["arm"].notes
    coded = coded.filter(~nameless)
    if coded.is_empty():
        raise InputError(f"No row has a name in {layout.by or layout.arm}. Choose another column.")
    faults = _faults(coded, rows, layout)
    coded = coded.drop(*labels).rename({f"{key}_code": key for key in labels})
    if faults and not layout.by:
        raise InputError(faults[""])
    measures = settle_extras(rows, arrays_of(coded), options, notes)
    if layout.per_visitor:
        coded = revisit(coded, replace(rows, measures=measures), labels, options, notes)

    assembler = Assembler(layout, options, labels, tuple(notes), measures)
    tests: Tests = {}
    for key, own in _by_test(coded, labels.get("test")):
        try:
            tests[key] = InputError(faults[key]) if key in faults else assembler.reading(own)
        except InputError as error:
            tests[key] = error
    return tests


def _explain_nameless(groups: pl.DataFrame, layout: Layout) -> list[str]:
    if groups.is_empty():
        return []
    texts = [text_of(cell) for cell in groups["arm"]]
    summing = pl.Series([bool(text) and (is_total(text) or not layout.by) for text in texts])
    missing = f"with no {layout.arm}" + (f" or no {layout.by}" if layout.by else "")
    named = listing(dict.fromkeys(text for text, flag in zip(texts, summing, strict=True) if flag))
    return _left_out(groups.filter(summing), f"named {named}") + _left_out(
        groups.filter(~summing), missing
    )


def _left_out(groups: pl.DataFrame, reason: str) -> list[str]:
    if groups.is_empty():
        return []
    count = int(groups["rows"].sum())
    known = ROW in groups.columns and count == len(groups)
    where = f" (row {listing(groups[ROW].sort())})" if known else ""
    return [f"Left out {plural(count, 'row')} {reason}{where}."]


def _faults(groups: pl.DataFrame, rows: Rows, layout: Layout) -> dict[str, str]:
    faulty = groups.filter(pl.col("fault") > 0)
    faults = {} if faulty.is_empty() else rows.describe_faults(faulty)
    if layout.time:
        for group in groups.filter(pl.col("period_code") < 0).iter_rows(named=True):
            where = f"Row {group[ROW]}" if ROW in group else f"A row of arm {text_of(group['arm'])}"
            faults.setdefault(
                text_of(group.get("test")),
                f"{where} has {shorten(text_of(group['period']))!r} in {layout.time}, which is not "
                "a date. Correct it, or pass --time none to ignore dates.",
            )
    return faults


def _by_test(groups: pl.DataFrame, tests: Labels | None) -> Iterator[tuple[str, Groups]]:
    # Sorting makes the sums, and so the result, the same in every engine.
    order = [key for key in ("test", ROW, "arm", "period", "total") if key in groups.columns]
    if tests is None:
        yield "", arrays_of(groups.sort("arm", *(key for key in order if key != "arm")))
        return
    arrays = arrays_of(groups.filter(pl.col("test") >= 0).sort(order))
    ends = np.searchsorted(arrays["test"], np.arange(len(tests.names) + 1)).tolist()
    for name, start, end in zip(tests.names, ends, ends[1:], strict=False):
        if start < end:
            yield name, {key: part[start:end] for key, part in arrays.items()}
