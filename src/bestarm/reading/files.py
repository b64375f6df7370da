"""Open a file as tables, by what it holds rather than by its name."""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import narwhals as nw
import polars as pl

from bestarm.core.errors import InputError
from bestarm.core.wording import listing
from bestarm.reading import grid
from bestarm.reading.table import ROW, SAMPLE_ROWS, Frame, Table, of_polars, text_of

Data: TypeAlias = Path | bytes
_HEAD_BYTES = 1 << 20
_STREAMED_BYTES = 1 << 16  # for one of many files
_MAX_DECODED_BYTES = 2 << 30
_SEPARATORS = "\t;|, "


def open_file(data: Data, sheet: str | None = None, *, stream: bool = False) -> list[Table]:
    """Return the file's table; a workbook may have several."""
    head = _read(data, _HEAD_BYTES)
    if head.startswith(b"PAR1"):
        return [of_polars(pl.scan_parquet(data, glob=False))]
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _sheets(data, sheet)
    if len(head) < (_STREAMED_BYTES if stream else _HEAD_BYTES):
        return [_of_text(_decode(head)[0])]
    return [_streamed(data, head)]


def _read(data: Data, most: int) -> bytes:
    try:
        with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as file:
            zipped = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            return gzip.GzipFile(fileobj=file).read(most) if zipped else file.read(most)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"The gzip file is damaged ({error}). Download it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {data!s}: {error.strerror}. Check the path.") from None


def _decode(data: bytes) -> tuple[str, str | None]:
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup or ""
    controls = sum(character < " " and character not in "\t\r\n\x1a" for character in text[:4096])
    if "\x00" in text[:4096] or controls > 8:
        raise InputError("The file is binary, not a table. Export it as CSV, xlsx or Parquet.")
    return text, decoded.original_encoding


def _of_text(text: str) -> Table:
    if _is_json(text):
        return of_records(_json_records(text))
    separator = _separator(text[:65536])
    return replace(grid.of_rows(_rows(text, separator)), separator=separator)


def _streamed(data: Data, head: bytes) -> Table:
    """Learn a large file's layout from its head, and leave the rest to polars."""

    def decode_whole() -> Table:
        whole = _read(data, _MAX_DECODED_BYTES)
        if len(whole) == _MAX_DECODED_BYTES:
            raise InputError(
                "A file above 2 GB must be regular UTF-8 text. Save it so, or as Parquet."
            )
        return _of_text(_decode(whole)[0])

    text, encoding = _decode(head[: head.rfind(b"\n") + 1] or head)
    if encoding != "utf-8" or "\n" not in text or text.lstrip().startswith("["):
        return decode_whole()
    is_json, separator, skipped = _is_json(text), None, 0
    if is_json:
        sample = of_records(islice(_json_records(text), SAMPLE_ROWS))
    else:
        separator = _separator(text[:65536])
        rows = list(islice(_rows(text, separator), SAMPLE_ROWS + 200))
        header = grid.find_header(rows[:200])
        sample, skipped = grid.of_rows(rows[:-1], header), header.last_row
        if separator == " ":
            return decode_whole()

    def scan(types: Mapping[str, Any]) -> Frame:
        schema = {name: types.get(name, pl.String) for name in sample.columns}
        if separator is None:
            frame = pl.scan_ndjson(data, schema=schema)
        else:
            frame = pl.scan_csv(
                data,
                has_header=False,
                skip_lines=skipped,
                separator=separator,
                schema=schema,
                glob=False,
            )
        return nw.from_native(frame.with_row_index(ROW, skipped + 1))

    as_text = replace(sample, frame=scan({}), separator=separator, careful=decode_whole)
    return replace(as_text, typed=scan, careful=lambda: as_text)


def _rows(text: str, separator: str) -> Iterable[grid.Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)

    def numbered() -> Iterator[tuple[int, list[str]]]:
        try:
            for cells in reader:
                if len(cells) < 3 and cells and cells[-1].count("\n") > 20:
                    raise csv.Error("a cell runs on for many lines")
                yield reader.line_num, cells
        except csv.Error as error:
            raise InputError(
                f"Cannot split the file at line {reader.line_num} ({error}). "
                "Look for a quote that is never closed."
            ) from None

    return grid.tidy(numbered())


def _separator(text: str) -> str:
    """Choose the separator that splits the most lines evenly; a space only if no other does."""

    def even_lines(separator: str) -> float:
        lines = (line[:20_000] for line in text.splitlines()[:200])
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(cells) for cells in rows if sum(map(bool, cells)) > 1)
        most = max(widths.values(), default=0)
        if separator == "," and re.fullmatch(
            r"[^\W\d][^,\n]*\n(-?\d+(,\d+)?\s*?\n)+.{0,30}", text[:500]
        ):
            return 0  # one column with decimal commas
        return min(most, 0.5) if separator == " " and most > 1 else most * (separator != " ")

    return max(_SEPARATORS, key=even_lines)


def _is_json(text: str) -> bool:
    return any(
        line.lstrip(" \t[").startswith("{") for line in text[:4096].lstrip().splitlines()[:2]
    )


def _json_records(text: str) -> Iterator[Any]:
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
    return of_columns(columns)


def of_columns(columns: Mapping[Any, Any]) -> Table:
    names = grid.unique_names(map(text_of, columns))
    series = [pl.Series(*pair, strict=False) for pair in zip(names, columns.values(), strict=True)]
    longest = max(map(len, series), default=0)
    return of_polars(pl.DataFrame([s.extend_constant(None, longest - len(s)) for s in series]))


def _sheets(data: Data, chosen: str | None) -> list[Table]:
    import fastexcel

    tables, errors = [], []
    try:
        book = fastexcel.read_excel(data.read_bytes() if isinstance(data, Path) else data)
        if chosen is not None and chosen not in book.sheet_names:
            raise InputError(
                f"There is no sheet {chosen!r}. Choose {listing(book.sheet_names, 'or')}."
            )
        for name in book.sheet_names if chosen is None else [chosen]:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            try:
                table = grid.of_rows(grid.tidy(enumerate(sheet.to_polars().iter_rows(), 1)))
                tables.append(replace(table, sheet=name if len(book.sheet_names) > 1 else None))
            except InputError as error:
                errors.append(error)
    except fastexcel.FastExcelError:
        raise InputError(
            "The file is an archive or a damaged workbook. Unpack it, or save it again as xlsx or CSV."
        ) from None
    if not tables:
        raise errors[0]
    return tables
