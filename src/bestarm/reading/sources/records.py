"""Tables from JSON, from records with named fields, and from a dict of columns."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from bestarm.core.errors import InputError
from bestarm.reading.sources import grid
from bestarm.reading.sources.table import Table, check_width, of_polars, text_of


def is_json(text: str) -> bool:
    return any(
        line.lstrip(" \t[").startswith("{") for line in text[:4096].lstrip().splitlines()[:2]
    )


def json_records(text: str) -> Iterator[Any]:
    # Numbers stay as they are written, so an arm named 1.10 keeps its name.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)
    at = 0
    while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
        try:
            found, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise InputError(
                f"Line {error.lineno} is not JSON ({error.msg}). Correct it."
            ) from None
        except RecursionError:
            raise InputError(
                "The JSON is nested too deeply. Give one flat object a line."
            ) from None
        yield from found if isinstance(found, list) else [found]


def of_records(records: Iterable[Any]) -> Table:
    columns: dict[str, list[str | None]] = {}
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(f"Row {row + 1} is not an object with named fields. Correct it.")
        for name, value in record.items():
            if not isinstance(value, dict | list):
                cells = columns.setdefault(str(name), [])
                cells.extend([None] * (row - len(cells)))
                cells.append(text_of(value) or None)
        check_width(len(columns))
    return of_columns(columns)


def of_columns(columns: Mapping[Any, Any]) -> Table:
    names = grid.unique_names(map(text_of, columns))
    series = [pl.Series(*pair, strict=False) for pair in zip(names, columns.values(), strict=True)]
    longest = max(map(len, series), default=0)
    return of_polars(pl.DataFrame([s.extend_constant(None, longest - len(s)) for s in series]))
