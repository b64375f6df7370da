"""Open a workbook's sheets as tables."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from functools import partial

import fastexcel

from bestarm.core.errors import InputError
from bestarm.core.spec import Names, names_in
from bestarm.core.wording import listing, nearest
from bestarm.reading.sources import grid
from bestarm.reading.sources.table import Table

MAX_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 1 << 30
_ROOM_FOR_GAPS = 2_000_000  # cells; a sheet this small may be as empty as it likes
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_DAMAGED = (
    "The file is an archive or a damaged workbook. Unpack it, or save it again as xlsx or CSV."
)


def open_workbook(content: bytes, chosen: Names) -> list[Table]:
    """Return a table for each sheet that holds one."""
    tables, errors = [], []
    try:
        if content.startswith(b"PK"):
            _check_size(zipfile.ZipFile(io.BytesIO(content)))
        book = fastexcel.read_excel(content)
        for name in _sheet_names(book.sheet_names, chosen):
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            try:
                table = grid.of_rows(grid.tidy(enumerate(sheet.to_polars().iter_rows(), 1)))
            except InputError as error:
                errors.append(error)
                continue
            percents = partial(_shown_as_percent, content, name)
            own_name = name if len(book.sheet_names) > 1 else None
            tables.append(replace(table, sheet=own_name, shown_as_percent=percents))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(_DAMAGED) from None
    if errors and (chosen or not tables):
        raise errors[0]
    return tables


def _sheet_names(known: list[str], chosen: Names) -> list[str]:
    names = names_in(chosen, known.__contains__)
    for name in names:
        if name not in known:
            raise InputError(
                f"There is no sheet {name!r}.{nearest(name, known)} The sheets are {listing(known)}."
            )
    return names or known


def _check_size(archive: zipfile.ZipFile) -> None:
    """The reader sets memory aside for every cell up to the furthest, so look before it does."""
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError("The workbook unpacks to over 1 GB, which is the limit. Save it as CSV.")
    for name in archive.namelist():
        if "worksheets/" in name and name.endswith(".xml"):
            _check_extent(archive, name)


def _check_extent(archive: zipfile.ZipFile, name: str) -> None:
    filled, last_row, last_column = 0, 1, b"A"
    with archive.open(name) as sheet:
        unfinished = b""
        while chunk := sheet.read(1 << 22):
            finished, _, unfinished = (unfinished[-1000:] + chunk).rpartition(b">")
            cells = _FILLED_CELL.findall(finished + b">")
            filled += len(cells)
            columns = {column for column, _ in cells} | {last_column}
            last_column = max(columns, key=_column_number)
            last_row = max([last_row, *(int(row) for _, row in cells)])
    area = last_row * _column_number(last_column)
    extent = f"row {last_row:,} and column {last_column.decode()}"
    if area > max(_ROOM_FOR_GAPS, 20 * filled):
        raise InputError(
            f"A sheet has only {filled:,} cells, but reaches {extent}. Delete the stray cell "
            "(Ctrl+End goes there), or save the table as CSV."
        )
    if area > MAX_CELLS:
        raise InputError(
            f"A sheet reaches {extent}, and the limit is {MAX_CELLS:,} cells. Save it as CSV."
        )


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _shown_as_percent(content: bytes, sheet: str) -> set[float]:
    """A cell that shows 5.2% holds 0.052, and the fast reader sees no formats."""
    import openpyxl

    if b"xl/workbook.xml" not in content:
        return set()
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    return {
        float(cell.value)
        for row in book[sheet].iter_rows(max_row=200)
        for cell in row
        if isinstance(cell.value, int | float) and re.search(r'(?<!["\\])%', cell.number_format)
    }
