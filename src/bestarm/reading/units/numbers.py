"""Expressions that read a column's cells as numbers, however they are spelled."""

import re
from typing import Any, Literal, NamedTuple, TypeAlias

import narwhals as nw
import polars as pl

from bestarm.core.errors import Choice, Question
from bestarm.reading import spelling
from bestarm.reading import vocabulary as v
from bestarm.reading.sources.table import SAMPLE_ROWS, Column, Table, collect

Kind: TypeAlias = Literal["count", "rate", "value"]


class Numbers(NamedTuple):
    """`value` is null where a cell is blank, and where it is not what is `wanted`."""

    value: nw.Expr
    is_blank: nw.Expr
    wanted: str = "a number"


def numbers_of(
    table: Table, column: Column, dtype: Any, kind: Kind, decimal: str | None
) -> Numbers:
    cell = nw.col(column.key)
    if dtype == nw.String:
        spelled = _spelling(table, column, kind, decimal)
        wanted = "yes or no" if spelled.yes else "a number"
        return Numbers(spelled.number(cell), spelling.blank(cell, is_text=True), wanted)
    if dtype == nw.Boolean:
        cell = cell.cast(nw.Int32)  # DuckDB would have its CSV reader take "true" as a float
    elif not (dtype.is_numeric() or dtype == nw.Unknown):
        return Numbers(nw.lit(None, nw.Float64), cell.is_null())
    number = cell.cast(nw.Float64)
    return Numbers(nw.when(number.is_finite()).then(number), spelling.blank(number, is_text=False))


def is_present(column: Column, dtype: Any) -> nw.Expr:
    cell = nw.col(column.key)
    if dtype == nw.String or dtype.is_float():
        return ~spelling.blank(cell, is_text=dtype == nw.String)
    return ~cell.is_null()


def quick_type(table: Table, column: Column) -> Any:
    """Return the type that the file's scanner can parse a column to, if its first rows are plain."""
    labels = column.labels
    if labels and labels <= {"0", "1"}:
        return pl.Int8 if v.is_conversion(column.name) else pl.Float64
    if labels and {label.lower() for label in labels} <= {"true", "false"}:
        return pl.Boolean
    has_points = table.separator in (",", None) or spelling.proven_mark(labels) == "."
    return pl.Float64 if has_points and all(map(spelling.PLAIN.fullmatch, labels)) else pl.String


def _spelling(table: Table, column: Column, kind: Kind, decimal: str | None) -> spelling.Spelling:
    if kind == "value" and column.flag and any(not spelling.marks(c) for c in column.filled):
        return column.flag
    if decimal:
        return spelling.Spelling("," if decimal == "comma" else ".")
    marked = [cell for cell in column.filled if re.search("[.,]", cell) and spelling.marks(cell)]
    if not spelling.proven_mark(marked) and not table.is_complete:
        with_marks = table.frame.select(column.key).filter(nw.col(column.key).str.contains("[.,]"))
        later = collect(with_marks.head(SAMPLE_ROWS))[column.key].to_list()
        marked = [cell for cell in later if spelling.marks(cell)]
    if not marked:
        return spelling.Spelling(".")
    mark = spelling.proven_mark(marked) or _mark_before_three_digits(table, column, kind, marked[0])
    return spelling.Spelling(mark)


def _mark_before_three_digits(table: Table, column: Column, kind: Kind, example: str) -> str:
    """Return the decimal mark, where every mark could also set off thousands, as in 1,234."""
    seen, other = (",", ".") if "," in example else (".", ",")
    neighbours = (cell for c in table.columns.values() if c.is_number for cell in c.filled)
    if kind == "count":
        are_all_zeros = all(re.search(r"[.,]000$", cell) for cell in column.filled)
        return (spelling.proven_mark(neighbours) if are_all_zeros else None) or other
    if column.mostly(spelling.has_currency):
        return other  # money has two decimals or none
    if kind == "rate" or (seen == "." and all(seen in cell for cell in column.filled)):
        return seen
    if proven := spelling.proven_mark(neighbours):
        return proven
    if table.separator == "," or (table.separator is None and seen == "."):
        return "."
    raise Question(
        f"In {column.name}, the mark in {example} could set off thousands or decimals.",
        [Choice("decimal", "point"), Choice("decimal", "comma")],
    )
