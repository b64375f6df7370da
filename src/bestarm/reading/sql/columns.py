"""A table's columns as numbers, labels and times, however they are spelled."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.core.wording import shorten
from bestarm.reading import spelling, times
from bestarm.reading.sources.table import ROW, Column, Frame, Table, collect, text_of
from bestarm.reading.units.numbers import is_present, numbers_of


@dataclass
class Columns:
    """`frame` has the table's keys, perhaps already parsed."""

    table: Table
    frame: Frame
    decimal: str | None = None
    _checked: set[Column] = field(default_factory=set)

    @cached_property
    def schema(self) -> Any:
        return self.frame.collect_schema()

    def holds_numbers(self, column: Column) -> bool:
        dtype = self.schema[column.key]
        if dtype == nw.String:
            return column.is_measure or not column.filled
        return bool(dtype.is_numeric() or dtype == nw.Boolean)

    def number(self, column: Column) -> nw.Expr:
        """A cell that is neither blank nor a number is an error, and never passes for a blank."""
        dtype = self.schema[column.key]
        numbers = numbers_of(self.table, column, dtype, "value", self.decimal)
        if (dtype == nw.String or dtype.is_temporal()) and column not in self._checked:
            self.refuse(column, numbers.value.is_null() & ~numbers.is_blank, numbers.wanted)
            self._checked.add(column)
        return numbers.value

    def label(self, column: Column) -> nw.Expr:
        return nw.when(column.text != "").then(column.text)

    def seconds(self, column: Column) -> nw.Expr:
        return times.seconds_of(self.table, column, self.schema[column.key])

    def is_present(self, column: Column) -> nw.Expr:
        return is_present(column, self.schema[column.key])

    def refuse(self, column: Column, is_faulty: nw.Expr, wanted: str) -> None:
        keys = [key for key in (ROW, column.key) if key in self.schema]
        for row in collect(self.frame.filter(is_faulty).select(keys).head(1)).iter_rows(named=True):
            cell, where = text_of(row[column.key]), f"Row {row[ROW]}" if ROW in row else "A row"
            fault = f"has {shorten(cell)!r} in {column.name}, which is not {wanted}"
            if spelling.is_missing(cell):
                fault = f"has no {column.name}"
            raise InputError(f"{where} {fault}. Correct it.")
