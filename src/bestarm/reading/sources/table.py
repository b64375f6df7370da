"""A table of any size: its rows where they lie, and a sample of them as text."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import narwhals as nw
import polars as pl

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.spec import NONE, Names, names_in
from bestarm.core.wording import listing, nearest
from bestarm.reading import spelling, vocabulary
from bestarm.reading.dates import looks_like_date

Frame: TypeAlias = "nw.LazyFrame[Any]"
ROW = "__row__"  # numbers the rows as the user's file does
ORIGIN = "__origin__"  # names the file or the sheet that a row came from
SAMPLE_ROWS = 2000
MAX_COLUMNS = 2000
FEW_ROWS = 100_000


class NoRows(InputError):
    def __init__(
        self,
        message: str = "The table has no rows. Give one with a header and rows of data.",
        header: Sequence[str] = (),
    ) -> None:
        super().__init__(message)
        self.header = header


@dataclass(frozen=True, eq=False)
class Column:
    """A column's name for the user, its `key` in the frame, and its first cells."""

    name: str
    key: str
    cells: Sequence[str]

    @property
    def text(self) -> nw.Expr:
        """All its cells as text, in the table's engine."""
        return nw.col(self.key).cast(nw.String).str.strip_chars()

    @cached_property
    def filled(self) -> Counter[str]:
        counts = Counter(self.cells)
        return Counter({cell: n for cell, n in counts.items() if not spelling.is_missing(cell)})

    @cached_property
    def labels(self) -> set[str]:
        return set(self.cells) - {""}

    @cached_property
    def blanks(self) -> int:
        return len(self.cells) - self.filled.total()

    @cached_property
    def _commonest(self) -> list[tuple[str, int]]:
        return self.filled.most_common(200)

    def mostly(self, test: Callable[[str], object]) -> bool:
        """A few stray cells do not change a column's kind: they are reported by row."""
        half = sum(count for _, count in self._commonest) / 2
        passed = failed = 0
        for cell, count in self._commonest:
            if test(cell):
                passed += count
            else:
                failed += count
            if passed >= half or failed > half:
                break
        return passed > 0 and passed >= half

    @cached_property
    def is_number(self) -> bool:
        return self.mostly(spelling.marks)

    @cached_property
    def is_whole(self) -> bool:
        return self.mostly(spelling.may_be_whole)

    @cached_property
    def is_percent(self) -> bool:
        return self.mostly(lambda cell: cell.endswith("%"))

    @cached_property
    def is_date(self) -> bool:
        return self.mostly(
            lambda cell: not spelling.PLAIN.fullmatch(cell) and looks_like_date(cell)
        )

    @cached_property
    def flag(self) -> spelling.Spelling | None:
        """How the column spells yes and no, if that is what it holds."""
        if len(self.filled) > 20:
            return None
        return spelling.yes_no(self.filled, 1.0 if self.is_number else 0.6)

    @property
    def is_measure(self) -> bool:
        return self.is_number or self.flag is not None

    @cached_property
    def counts_up(self) -> bool:
        first = self.cells[0]
        if first not in ("0", "1"):
            return False
        return list(self.cells) == [str(int(first) + at) for at in range(len(self.cells))]

    @cached_property
    def is_row_number(self) -> bool:
        if vocabulary.letters(self.name) in ("rownames", "unnamed0"):  # from R and from pandas
            return self.is_whole
        is_unnamed = not vocabulary.words(self.name)
        is_named_so = is_unnamed or vocabulary.mentions(self.name, vocabulary.ROW_NUMBER)
        return is_named_so and self.counts_up


class Derived(NamedTuple):
    """A metric that was worked out into a column, or into two whose totals it is the ratio of.

    The columns are named for what is measured, such as load_ms, which shows its direction.
    """

    top: Column
    bottom: Column | None = None
    merge: Literal["sum", "avg", "max"] | None = None
    skips_blanks: bool = False
    is_quantile: bool = False


@dataclass(frozen=True)
class Table:
    """A table, and the ways to read it.

    Attributes:
        frame: All rows, with `ROW` and `ORIGIN` where the source has them.
        columns: The first rows of each column, by name.
        is_complete: Whether those first rows are all of them.
        is_small: Whether it is known to have no more than `FEW_ROWS`, which are in memory.
        separator: What parts the cells of a text file; it hints at the decimal mark.
        origin: For several files or sheets, which one each row came from.
        derived: The metrics that were worked out, by their text.
        shown_as_percent: For a workbook, finds the cells that it shows as percentages.
        typed: Reads a text file again with some columns parsed on the way, which is faster.
        careful: A slower reading that copes with more, for when this one fails.
    """

    frame: Frame
    columns: Mapping[str, Column]
    is_complete: bool
    is_small: bool = False
    notes: tuple[str, ...] = ()
    separator: str | None = None
    sheet: str | None = None
    origin: Column | None = None
    derived: Mapping[str, Derived] = field(default_factory=dict)
    shown_as_percent: Callable[[], Collection[float]] = field(default=tuple, repr=False)
    typed: Callable[[Mapping[str, Any]], Frame] | None = field(default=None, repr=False)
    careful: Callable[[], "Table"] | None = field(default=None, repr=False)

    @property
    def sampled(self) -> int:
        return len(next(iter(self.columns.values())).cells)

    def get(self, name: str) -> Column | None:
        """Find a column by name, forgiving letter case and spacing."""
        if name in self.columns:
            return self.columns[name]
        if self.origin and name == self.origin.name:
            return self.origin
        wanted = vocabulary.letters(name)
        alike = [c for c in self.columns.values() if vocabulary.letters(c.name) == wanted]
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str, named_by: str) -> Column:
        """Find the column that the option `named_by` names."""
        if column := self.get(name):
            return column
        raise InputError(
            f"There is no column {name!r} for {option(named_by)}.{nearest(name, self.columns)} "
            f"The columns are {listing(self.columns, most=30)}."
        )

    def find_all(self, given: Names, named_by: str) -> tuple[Column, ...]:
        """Find the columns that an option names. It names none if it is unset, or "none"."""
        if given == NONE and NONE not in self.columns:
            return ()
        names = names_in(given, lambda text: self.get(text) is not None)
        return tuple(self.find(name, named_by) for name in names)

    def find_one(self, given: str | None, named_by: str) -> Column | None:
        if given is None or (given == NONE and NONE not in self.columns):
            return None
        return self.find(given, named_by)

    def first_rows(self, where: nw.Expr, most: int, *columns: Column) -> dict[Column, list[str]]:
        """Look past the sample: return the cells of the first rows for which `where` holds."""
        keys = list(dict.fromkeys(column.key for column in columns))
        rows = collect(self.frame.filter(where).select(keys).head(most))
        return {column: list(map(text_of, rows[column.key].to_list())) for column in columns}

    def widened(self, column: Column) -> "Table":
        """Add to the sample some rows that differ in a column that is the same in all its rows."""
        text = column.text.fill_null("")
        first = collect(self.frame.select(text).head(1)).item()
        everything = [*self.columns.values(), *filter(None, [self.origin])]
        more = self.first_rows(text != first, SAMPLE_ROWS // 10, *everything)
        wider = {old: replace(old, cells=[*old.cells, *more[old]]) for old in everything}
        columns = {name: wider[old] for name, old in self.columns.items()}
        return replace(self, columns=columns, origin=self.origin and wider[self.origin])

    def blank_share(self, column: Column) -> float:
        """Return the share of all rows that have nothing in a column, or a 0."""
        is_empty = spelling.blank(column.text, is_text=True) | (column.text == "0")
        return float(collect(self.frame.select(as_ones(is_empty).mean())).item())

    def distinct(self, column: Column, most: int) -> list[str]:
        """List up to `most` labels from all rows: a sorted file shows few in its first ones."""
        if self.is_complete:
            return sorted(column.labels)[:most]
        cells = self.frame.select(column.key).drop_nulls().unique().head(most)
        return sorted({text_of(cell) for cell in collect(cells)[column.key].to_list()} - {""})


def collect(frame: Frame, at_once: bool = False) -> "nw.DataFrame[Any]":
    """A stream is added up in the order in which threads finish, so a sum's last digit varies."""
    engine = "in-memory" if at_once else "streaming"
    options: dict[str, Any] = {"engine": engine} if frame.implementation.is_polars() else {}
    return frame.collect(backend="polars", **options)


def as_ones(is_so: nw.Expr, dtype: Any = nw.Float64) -> nw.Expr:
    """PostgreSQL turns true and false only into its plain integer."""
    return is_so.cast(nw.Int32).cast(dtype)


def looked_up(
    frame: Frame, key: nw.Expr, numbers: Mapping[Any, float], dtype: Any = nw.Float64
) -> nw.Expr:
    """Each key's number, or null. Ibis would write a lookup that PostgreSQL refuses."""
    if frame.implementation.is_ibis():
        cases = [nw.when(key == label).then(number) for label, number in numbers.items()]
        return nw.coalesce(*cases, nw.lit(None, dtype)).cast(dtype)
    return key.replace_strict(numbers, default=None, return_dtype=dtype)


def text_of(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    return "" if value is None else str(value).strip().replace("\u00a0", " ")


def _texts(cells: list[Any]) -> list[str]:
    """Most columns have few different values, so each is written once."""
    written = {cell: text_of(cell) for cell in set(cells)}
    return [written[cell] for cell in cells]


def of_frame(frame: Frame, names: Mapping[str, str] | None = None) -> Table:
    """`names` gives the user's name for each key of the frame, where they differ."""
    schema = frame.collect_schema()
    keys = [key for key in schema if key not in (ROW, ORIGIN)]
    check_width(len(keys))
    coded = [key for key in keys if schema[key] in (nw.Categorical, nw.Enum)]
    if coded:
        frame = frame.with_columns(nw.col(key).cast(nw.String) for key in coded)
    keys = [key for key in keys if not (schema[key].is_nested() or schema[key] == nw.Object)]
    head = collect(frame.select(keys).head(SAMPLE_ROWS)) if keys else None
    if head is None or head.is_empty():
        raise NoRows(header=[names[key] if names else key for key in keys])
    columns = {}
    for key in keys:
        name = names[key] if names else key
        columns[name] = Column(name, key, _texts(head[key].to_list()))
    return Table(frame, columns, is_complete=len(head) < SAMPLE_ROWS)


def of_polars(frame: pl.DataFrame | pl.LazyFrame) -> Table:
    return of_numbered(frame.with_row_index(ROW, 1))


def of_numbered(frame: pl.DataFrame | pl.LazyFrame) -> Table:
    table = of_frame(nw.from_native(frame.lazy()))
    return replace(table, is_small=isinstance(frame, pl.DataFrame) and len(frame) <= FEW_ROWS)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Export only the columns that the test needs."
        )
