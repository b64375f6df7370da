"""A table of any size: its rows where they lie, and a sample of them as text."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import narwhals as nw
import polars as pl

from bestarm.core.errors import InputError
from bestarm.core.wording import listing
from bestarm.reading import spelling, vocabulary
from bestarm.reading.periods import looks_like_date

Frame: TypeAlias = "nw.LazyFrame[Any]"
ROW = "__row__"
SAMPLE_ROWS = 2000
MAX_COLUMNS = 2000


class NoRows(InputError):
    def __init__(
        self, message: str = "The table has no rows. Give one with a header and rows of data."
    ) -> None:
        super().__init__(message)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: Sequence[str]

    @cached_property
    def filled(self) -> Counter[str]:
        counts = Counter(self.cells)
        return Counter({cell: n for cell, n in counts.items() if not spelling.is_missing(cell)})

    @cached_property
    def labels(self) -> set[str]:
        return set(self.cells) - {""}

    @cached_property
    def _commonest(self) -> list[tuple[str, int]]:
        return self.filled.most_common(200)

    def _mostly(self, test: Callable[[str], object]) -> bool:
        """A few stray cells do not change a column's kind: they are reported by row."""
        passed = sum(n for cell, n in self._commonest if test(cell))
        return passed > 0 and 2 * passed >= sum(n for _, n in self._commonest)

    @cached_property
    def is_number(self) -> bool:
        return self._mostly(spelling.marks)

    @cached_property
    def is_whole(self) -> bool:
        return self._mostly(spelling.may_be_whole)

    @cached_property
    def is_percent(self) -> bool:
        return self._mostly(lambda cell: cell.endswith("%"))

    @cached_property
    def is_date(self) -> bool:
        return self._mostly(looks_like_date)

    @cached_property
    def flag(self) -> spelling.Spelling | None:
        """How the column spells yes and no, if that is what it holds."""
        if len(self.filled) > 20:
            return None
        return spelling.yes_no(self.filled, 1.0 if self.is_number else 0.6)

    @property
    def is_measure(self) -> bool:
        return self.is_number or self.flag is not None


@dataclass(frozen=True)
class Table:
    """A table, and the ways to read it.

    Attributes:
        frame: All rows. `ROW`, where present, numbers them as the user's file does.
        columns: The first rows of each column.
        separator: What parts the cells of a text file; it hints at the decimal mark.
        typed: Reads a text file again with some columns parsed on the way, which is faster.
        careful: A slower reading that copes with more, for when this one fails.
    """

    frame: Frame
    columns: Mapping[str, Column]
    notes: tuple[str, ...] = ()
    separator: str | None = None
    sheet: str | None = None
    typed: Callable[[Mapping[str, Any]], Frame] | None = field(default=None, repr=False)
    careful: Callable[[], "Table"] | None = field(default=None, repr=False)

    @property
    def sampled(self) -> int:
        return len(next(iter(self.columns.values())).cells)

    def find(self, name: str, flag: str) -> str:
        """Find a column that the user named, forgiving letter case and spacing."""
        name = str(name)
        alike = [c for c in self.columns if vocabulary.words(c) == vocabulary.words(name)]
        if name in self.columns or len(alike) == 1:
            return name if name in self.columns else alike[0]
        raise InputError(
            f"There is no column {name!r} for {flag}. "
            f"Choose from: {listing(self.columns, 'or', most=30)}."
        )

    def distinct(self, name: str) -> int:
        """Count a column's labels. A sorted file shows only one in its first rows."""
        seen = len(self.columns[name].labels)
        if seen > 1 or self.sampled < SAMPLE_ROWS:
            return seen
        return int(collect(self.frame.drop_nulls(name).select(nw.col(name).n_unique())).item())


def collect(frame: Frame) -> "nw.DataFrame[Any]":
    options: dict[str, Any] = {"engine": "streaming"} if frame.implementation.is_polars() else {}
    return frame.collect(backend="polars", **options)


def text_of(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    return "" if value is None else str(value).strip().replace("\u00a0", " ")


def of_frame(frame: Frame, notes: tuple[str, ...] = ()) -> Table:
    schema = frame.collect_schema()
    check_width(len(schema))
    coded = [name for name, kind in schema.items() if kind in (nw.Categorical, nw.Enum)]
    frame = frame.with_columns(nw.col(name).cast(nw.String) for name in coded) if coded else frame
    names = [name for name, kind in schema.items() if name != ROW and not kind.is_nested()]
    head = collect(frame.select(names).head(SAMPLE_ROWS)) if names else None
    if head is None or head.is_empty():
        raise NoRows
    columns = {name: Column(name, [*map(text_of, head[name].to_list())]) for name in names}
    return Table(frame, columns, notes)


def of_polars(frame: pl.DataFrame | pl.LazyFrame, notes: tuple[str, ...] = ()) -> Table:
    return of_frame(nw.from_native(frame.lazy().with_row_index(ROW, 1)), notes)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Export only the columns that the test needs."
        )
