"""Columns that describe a person, as numbers or as text."""

import re
from collections.abc import Iterable
from typing import Any

import narwhals as nw

from bestarm.reading import vocabulary as v
from bestarm.reading.sources.table import Column, Table
from bestarm.reading.units.numbers import numbers_of

_CODES = frozenset({"zip", "postcode", "plz", "code"})


def could_describe(column: Column) -> bool:
    numbers_the_rows = column.is_row_number or (column.counts_up and len(column.cells) >= 100)
    is_a_key = numbers_the_rows or column.is_date or v.names_a_persons_id(column.name)
    return bool(column.filled) and not is_a_key


def names_a_code(name: str) -> bool:
    """Its digits are labels, and no amounts."""
    return v.is_id(name) or v.mentions(name, _CODES)


def expressions_of(
    table: Table, columns: Iterable[Column], decimal: str | None
) -> dict[str, nw.Expr]:
    """By the columns' names. A blank is null."""
    schema = table.frame.collect_schema()
    return {own.name: _expression(table, own, schema[own.key], decimal) for own in columns}


def _expression(table: Table, column: Column, dtype: Any, decimal: str | None) -> nw.Expr:
    if dtype == nw.Boolean:
        return nw.col(column.key)
    is_padded = any(re.match(r"0\d", cell) for cell in column.filled)
    if dtype.is_numeric() or (column.is_number and not (names_a_code(column.name) or is_padded)):
        return numbers_of(table, column, dtype, "value", decimal).value
    # None, NA and a dash may each be an answer, such as a plan, a region or a choice.
    return nw.when(column.text != "").then(nw.col(column.key).cast(nw.String))
