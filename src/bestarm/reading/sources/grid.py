"""Find the table in rows of cells, among titles, comments, gaps and footnotes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, islice, pairwise
from typing import NamedTuple

import polars as pl

from bestarm.core.errors import InputError
from bestarm.core.wording import listing, plural
from bestarm.reading import vocabulary as v
from bestarm.reading.dates import looks_like_date
from bestarm.reading.sources.table import ORIGIN, ROW, NoRows, Table, check_width, of_numbered
from bestarm.reading.spelling import marks

_HEADER_WORDS = v.ARM | v.PEOPLE | v.VISITS | v.CONVERSION | v.VALUE | v.TIME | v.PERSON | v.RATE
_CHUNK = 50_000


class Row(NamedTuple):
    number: int
    cells: list[str]  # stripped, without the empty ones at the end


class Header(NamedTuple):
    names: list[str]
    last_row: int  # the data start below this row
    notes: tuple[str, ...]


def tidy(numbered: Iterable[tuple[int, Sequence[str | None]]]) -> Iterator[Row]:
    """Strip the cells, and skip empty rows."""
    for number, raw in numbered:
        cells = [cell.strip() if cell else "" for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(number, cells)


def find_header(rows: Sequence[Row]) -> Header:
    """Choose the header among a file's first rows."""
    if not rows:
        raise NoRows("The file is empty. Export it again, with a header and rows of data.")
    wide = [row for row in rows if _filled(row) > 1 and not _is_comment(row, rows[-1])]
    if not wide:
        first = next(
            (
                row
                for row in reversed(rows)
                if not _has_data(row) and row.number <= rows[0].number + 5
            ),
            None,
        )
        return (
            Header(unique_names(first.cells), first.number, ())
            if first
            else Header(["value"], 0, ())
        )
    widths = Counter(len(row.cells) for row in wide)
    usual = max(widths, key=lambda width: (widths[width], width))
    if grouped := _two_row_header(wide):
        return grouped
    margin = min(next(at for at, cell in enumerate(row.cells) if cell) for row in wide)
    full = [row for row in wide if _filled(row) >= usual - margin - 1] or wide
    first = next((row for row in full if len(row.cells) >= usual), full[0])
    if _has_data(first) and (before := full[: full.index(first)]) and not _has_data(before[-1]):
        first = before[-1]  # a header whose last cell is empty
    seen = Counter(cell for row in wide for cell in row.cells)

    def likeness(row: Row) -> int:
        if _has_data(row) or (row is not first and min(map(seen.__getitem__, row.cells)) > 1):
            return 0
        return sum(v.means(cell, _HEADER_WORDS) for cell in row.cells)

    best = max(full[:30], key=likeness)
    header = best if likeness(best) > max(likeness(first), 1) else first
    below = full[full.index(header) + 1 :][:2]
    has_text_only = [not _has_data(row) for row in (header, *below)]
    if has_text_only == [True, True, False] and likeness(below[0]) >= max(likeness(header), 1):
        header = below[0]  # the row above only groups the columns
    above = sum(row.number < header.number for row in rows)
    notes = (f"Skipped {plural(above, 'line')} above the header.",) if above else ()
    check_width(len(header.cells))
    labelled = any(v.means(row.cells[margin], _HEADER_WORDS) for row in wide[:4])
    if _has_data(header) and header.cells[margin] and not labelled:
        names = [f"field {at + 1}" for at in range(max(usual, len(header.cells)))]
        return Header(names, header.number - 1, (*notes, "The file has no header."))
    if usual == len(header.cells) + 1 and [row.cells[0] for row in below] == ["1", "2"]:
        return Header(unique_names(["", *header.cells]), header.number, notes)  # R's row names
    return Header(
        unique_names(
            header.cells + [""] * (usual == len(header.cells) + 1 and _ends_in_text(wide[-1]))
        ),
        header.number,
        notes,
    )


def _two_row_header(wide: Sequence[Row]) -> Header | None:
    """Join a row of arms, each merged over several columns, with the row of measures below."""
    for above, row in pairwise(wide[:10]):
        if _has_data(row):
            return None
        measures = sum(v.means(cell, v.PEOPLE | v.VISITS | v.CONVERSION) for cell in row.cells)
        if (
            measures >= 4
            and len(set(row.cells)) < len(row.cells)
            and len(above.cells) <= len(row.cells)
            and "" not in row.cells[1:]
        ):
            padded = above.cells + [""] * (len(row.cells) - len(above.cells))
            arms: Iterable[str] = accumulate(padded, lambda last, cell: cell or last)
            return Header(
                unique_names(map(" ".join, zip(arms, row.cells, strict=True))), row.number, ()
            )
    return None


def unique_names(cells: Iterable[str]) -> list[str]:
    names: dict[str, None] = {}
    for at, cell in enumerate(cells, 1):
        name = " ".join(cell.split()) or f"column {at}"
        # Engines read a lone star, and ^...$, as patterns rather than names.
        clashes = name in names or name in ("*", ROW, ORIGIN) or (name[0], name[-1]) == ("^", "$")
        names[f"{name} ({at})" if clashes else name] = None
    return list(names)


def of_rows(rows: Iterable[Row], header: Header | None = None) -> Table:
    rows = iter(rows)
    head = list(islice(rows, 200))
    if header is None and (edge := _right_edge(head)):
        head, rows = list(_cut_at(edge, head)), _cut_at(edge, rows)
    header = header or find_header(head)
    width, folded = len(header.names), [name.casefold() for name in header.names]
    labels = {cell for row in head if _filled(row) > 1 for cell in row.cells}
    remarks: list[int] = []

    def body() -> Iterable[list[int | str | None]]:
        for row in chain(head, rows):
            number, cells = row
            if number <= header.last_row:
                continue
            if _is_remark(row, labels) or (
                cells[-1].casefold() == folded[-1] and unique_names(cells) == header.names
            ):
                remarks.append(number)
            elif len(cells) > width:
                raise InputError(
                    f"Row {number} has {len(cells)} cells, but the header has {width}. "
                    'Put quotes around a cell that holds the separator, such as "1,200".'
                )
            else:
                yield [number, *(cell or None for cell in cells), *[None] * (width - len(cells))]

    schema = {ROW: pl.Int64} | dict.fromkeys(header.names, pl.String)
    lines = iter(body())
    chunks = iter(lambda: list(islice(lines, _CHUNK)), [])
    parts = [pl.DataFrame(chunk, schema, orient="row") for chunk in chunks]
    table = of_numbered(pl.concat(parts or [pl.DataFrame(schema=schema)]))
    skipped = (
        (f"Left out remarks and repeated headers: row {listing(remarks)}.",) if remarks else ()
    )
    return replace(table, notes=header.notes + skipped)


def _right_edge(rows: Sequence[Row]) -> int | None:
    """Find the empty column that parts a table from someone's working beside it."""
    for row in rows[:30]:
        if not _has_data(row) and sum(v.means(cell, _HEADER_WORDS) for cell in row.cells) > 1:
            width = len(row.cells)
            beside = [other.cells[width] for other in rows if len(other.cells) > width]
            return width if beside and not any(beside) else None
    return None


def _cut_at(edge: int, rows: Iterable[Row]) -> Iterator[Row]:
    return tidy(
        (number, cells if any(cells[edge : edge + 1]) else cells[:edge]) for number, cells in rows
    )


def _filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _ends_in_text(row: Row) -> bool:
    """An unnamed last column of numbers is more likely a count split at its comma."""
    return not marks(row.cells[-1])


def _has_data(row: Row) -> bool:
    return any(marks(cell) or looks_like_date(cell) for cell in row.cells)


def _is_comment(row: Row, last: Row) -> bool:
    return row.cells[0].startswith("# ") and len(row.cells) != len(last.cells)


def _is_remark(row: Row, labels: set[str]) -> bool:
    """Tell a footnote or a rule from a row whose numbers are missing."""
    first = next(cell for cell in row.cells if cell)
    if first in labels and _filled(row) == 1:
        return False
    if _filled(row) > 1:
        is_rule = not first.strip("-=:") and not "".join(row.cells).strip("-=:")
        return is_rule or (first.startswith("# ") and not _has_data(row))
    is_prose = first.count(" ") >= 2 or ":" in first or first[0] in "#*(-=`\x1a"
    return is_prose and not marks(first)
