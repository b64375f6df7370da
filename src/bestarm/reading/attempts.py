"""Open the sources, and read them the fastest way that works."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import polars as pl
from narwhals.exceptions import NarwhalsError

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.spec import Spec, declarations
from bestarm.core.wording import shorten
from bestarm.reading import exported
from bestarm.reading.guessing.events import event_columns
from bestarm.reading.results import Purpose, Readings, Tables
from bestarm.reading.sources import opening
from bestarm.reading.sources.databases import Opener
from bestarm.reading.sources.table import NoRows, Table
from bestarm.reading.tables import read_export, read_table

Read = TypeVar("Read")
_ENGINE_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, NarwhalsError, OSError)
_SIGNS_OF_SQL = frozenset("<>=(*+-/ ")


def open_tables(data: Any, spec: Spec, database: Opener | None) -> Tables:
    def one(source: Any, name: str) -> Table:
        first, *others = opened(source, None)
        if others:
            raise InputError(
                f"{option(name)} is a workbook of several sheets. Save the one that is meant alone."
            )
        return first

    def opened(source: Any, sheet: Any) -> list[Table]:
        if database is None:
            try:
                return opening.open_tables(source, sheet)
            except NoRows as error:
                return [exported.table_without_visitors(error)]
        names = opening.paths_of(source)
        if len(names) != 1:
            raise InputError(
                f"With {option('connect')}, each source is the name of one table, or one query."
            )
        return [database(names[0])]

    joins = spec.join if isinstance(spec.join, list | tuple) else [spec.join]
    with _as_input_errors():
        return Tables(
            first=opened(data, spec.sheet),
            events=None if spec.events is None else one(spec.events, "events"),
            joins=[one(source, "join") for source in joins if source is not None],
        )


def read_tables(tables: Tables, spec: Spec, purpose: Purpose) -> Readings:
    return with_care(lambda own: _read(own, spec, purpose), tables)


def with_care(read: Callable[[Tables], Read], tables: Tables) -> Read:
    """A large file's later rows may not be like its first, and it is then read more carefully."""
    with _as_input_errors():
        while True:
            try:
                return read(tables)
            except _ENGINE_ERRORS:
                if not any(table.careful for table in tables.each()):
                    raise
                tables = tables.careful()


def _read(tables: Tables, spec: Spec, purpose: Purpose) -> Readings:
    first = tables.first[0]
    if exported.COLUMN in first.columns and spec.by is None:
        return read_export(tables, spec, purpose, _read_any)
    return _read_any(tables, spec, purpose)


def _read_any(tables: Tables, spec: Spec, purpose: Purpose) -> Readings:
    if not _may_need_linking(tables, spec):
        return read_table(tables.first, spec, purpose)
    from bestarm.reading.linking.linked import read_linked

    return read_linked(tables, spec, purpose)


def _may_need_linking(tables: Tables, spec: Spec) -> bool:
    """Most tables need none, and are spared its imports."""
    given = spec.to_dict()
    names = [name for name in given if declarations()[name].topic == "tables" and name != "connect"]
    metrics = [
        str(given.get(name, "")) for name in ("conversions", "value", "metrics", "guardrails")
    ]
    has_signs = any(_SIGNS_OF_SQL & set(text) for text in metrics)
    return bool(
        names or spec.funnel or spec.retention or has_signs or event_columns(tables.first[0])
    )


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except _ENGINE_ERRORS as error:
        cause = shorten(str(error).partition("\n")[0], 200)
        raise InputError(f"Cannot read the table ({cause}). Export it again.") from None
    except MemoryError:
        raise InputError(
            "The file does not fit in memory. Save it as plain UTF-8 CSV or as Parquet, which "
            "are read a part at a time."
        ) from None
