"""The same IDs in two tables, which may hold them as numbers in one and as text in the other."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals as nw
import polars as pl

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.wording import listing
from bestarm.reading.clustering import NO_ID
from bestarm.reading.sources.table import Column, Frame, Table

KEY = "__id"
_WHOLE = re.compile(r"0|[1-9]\d{0,17}")
_ANY_CASE = re.compile(r"[0-9a-f-]{32,36}|\S+@\S+", re.IGNORECASE)  # a UUID, or an address


class Ids(NamedTuple):
    table: Table
    column: Column

    @property
    def dtype(self) -> Any:
        return self.table.frame.collect_schema()[self.column.key]

    @property
    def are_whole(self) -> bool:
        """A text file's scanner can read them as numbers, which join several times as fast."""
        is_plain = self.table.typed is not None and all(map(_WHOLE.fullmatch, self.column.labels))
        return bool(self.dtype.is_integer()) or is_plain

    @property
    def examples(self) -> str:
        return listing(map(repr, list(self.column.filled)[:2])) or "nothing"


def keyed(own: Ids, other: Ids, types: Mapping[str, Any] = {}) -> Frame:
    """Return the rows of `own` with a `KEY` that matches that of the `other`, and with these types."""
    table, cell = own.table, nw.col(own.column.key)
    if own.are_whole and other.are_whole:
        types, key = {**types, own.column.key: pl.Int64}, cell.cast(nw.Int64)
    else:
        key = _as_text(own, other)
    frame = table.typed(types) if table.typed else table.frame
    return frame.with_columns(key.alias(KEY))


def _as_text(own: Ids, other: Ids) -> nw.Expr:
    cell = nw.col(own.column.key)
    if own.dtype.is_float():
        cell = nw.when(cell.is_finite()).then(cell).cast(nw.Int64)
    text = cell.cast(nw.String).str.strip_chars()
    labels = [*own.column.filled, *other.column.filled]
    if any(label.endswith(".0") for label in labels):
        text = text.str.replace_all(r"\.0$", "")
    # Whatever held one side as numbers has dropped its leading zeros.
    lost_zeros = any(all(map(_WHOLE.fullmatch, side.column.filled)) for side in (own, other))
    if lost_zeros and any(re.match(r"0\d", label) for label in labels):
        text = nw.when(text == "0").then(text).otherwise(text.str.replace_all("^0+", ""))
    if all(map(_ANY_CASE.fullmatch, labels)):
        text = text.str.to_lowercase()
    return nw.when(~text.is_in(NO_ID)).then(text)


def no_match(own: Ids, other: Ids, source: str, name: str) -> InputError:
    return InputError(
        f"No {other.column.name} of {option(source)} is among "
        f"the exposed units' {own.column.name}: it has {other.examples}, and they have {own.examples}. "
        f"Name the right columns with {option('unit')} and {option(name)}, or write the IDs alike."
    )
