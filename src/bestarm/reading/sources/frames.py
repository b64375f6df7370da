"""Open what a Python program holds as a table."""

from collections.abc import Mapping, Sized
from typing import Any

import narwhals as nw
import polars as pl

from bestarm.core.errors import InputError
from bestarm.reading.sources.grid import unique_names
from bestarm.reading.sources.records import of_columns, of_records
from bestarm.reading.sources.table import Table, of_frame, of_polars, text_of


def of_object(source: Any) -> Table:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return of_polars(source)
    if nw.dependencies.is_pandas_dataframe(source):
        return _of_pandas(source)
    if isinstance(source, list):
        return of_records(source)
    if isinstance(source, Mapping):
        if all(isinstance(value, Mapping) for value in source.values()):
            return of_records({"arm": arm, **fields} for arm, fields in source.items())
        if all(isinstance(v, Sized) and not isinstance(v, str) for v in source.values()):
            return of_columns({name: _as_series(cells) for name, cells in source.items()})
    frame: Any = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return of_polars(frame.to_polars())
    if isinstance(frame, nw.LazyFrame):
        return _of_spark(source) if frame.implementation.is_spark_like() else of_frame(frame)
    raise InputError(
        f"Cannot read this {type(source).__name__}. Give a path, a data frame, or counts such as "
        "{'A': (120, 2400), 'B': (150, 2380)}."
    )


def _of_spark(frame: Any) -> Table:
    """Spark reads a dot in a column's name as a path, so its columns go by plain keys."""
    names = {f"column{at}": name for at, name in enumerate(unique_names(frame.columns))}
    return of_frame(nw.from_native(frame.toDF(*names)), names)


def _as_series(cells: Any) -> Any:
    if nw.dependencies.is_pandas_series(cells):
        return _of_pandas_column(cells)
    if isinstance(cells, list | tuple) and len({type(cell) for cell in cells} - {type(None)}) > 1:
        return [text_of(cell) or None for cell in cells]
    return cells


def _of_pandas(frame: Any) -> Table:
    if frame.index.names != [None] or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(map(str, n)) if isinstance(n, tuple) else text_of(n) for n in frame.columns]
    if len(set(names)) < len(names):
        names = [
            f"{name} ({at + 1})" if name in names[:at] else name for at, name in enumerate(names)
        ]
    return of_columns({name: _of_pandas_column(frame.iloc[:, at]) for at, name in enumerate(names)})


def _of_pandas_column(column: Any) -> pl.Series:
    try:
        return pl.from_pandas(column)  # type: ignore[return-value]
    except (ImportError, TypeError, ValueError):  # no pyarrow, or a column of mixed types
        codes, values = column.factorize()
        return pl.Series([*map(text_of, values), None], dtype=pl.String).gather(codes)
