"""Open a file as tables, by what it holds rather than by its name."""

import gzip
import io
import logging
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import narwhals as nw
import polars as pl

from bestarm.core.errors import InputError
from bestarm.core.spec import Names
from bestarm.core.wording import shorten
from bestarm.reading.sources import delimited, grid
from bestarm.reading.sources.records import is_json, json_records, of_records
from bestarm.reading.sources.table import ROW, SAMPLE_ROWS, Frame, Table, of_polars

Data: TypeAlias = Path | bytes
_HEAD_BYTES = 1 << 20
_STREAMED_BYTES = 1 << 16  # for one of many files
_MAX_DECODED_BYTES = 2 << 30

# It would print a warning of its own about a binary file, before our error.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def open_file(data: Data, sheet: Names = None, *, stream: bool = False) -> list[Table]:
    """Return the file's table; a workbook may have several."""
    head = _read(data, _HEAD_BYTES)
    if head.startswith(b"PAR1"):
        return [of_polars(pl.scan_parquet(data, glob=False))]
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from bestarm.reading.sources.workbooks import open_workbook

        return open_workbook(data.read_bytes() if isinstance(data, Path) else data, sheet)
    if len(head) < (_STREAMED_BYTES if stream else _HEAD_BYTES):
        return [_of_text(_decode(head)[0])]
    return [_of_large_text(data, head)]


def _read(data: Data, most: int) -> bytes:
    try:
        with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as file:
            zipped = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            stream = gzip.GzipFile(fileobj=file) if zipped else file
            # Asking for all at once would set aside that much memory, however small the file.
            return b"".join(islice(iter(lambda: stream.read(_HEAD_BYTES), b""), most >> 20))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"The gzip file is damaged ({error}). Download it again.") from None
    except OSError as error:
        path = shorten(str(data), 200)
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _decode(data: bytes) -> tuple[str, str | None]:
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup or ""
    controls = sum(character < " " and character not in "\t\r\n\x1a" for character in text[:4096])
    if "\x00" in text[:4096] or controls > 8:
        raise InputError("The file is binary, not a table. Export it as CSV, xlsx or Parquet.")
    return text, decoded.original_encoding


def _whole_text(data: Data) -> str:
    whole = _read(data, _MAX_DECODED_BYTES)
    if len(whole) == _MAX_DECODED_BYTES:
        raise InputError("A file above 2 GB must be regular UTF-8 text. Save it so, or as Parquet.")
    return _decode(whole)[0]


def _of_text(text: str) -> Table:
    """Read every row in Python, which copes with the most and is the slowest."""
    if is_json(text):
        return of_records(json_records(text))
    separator = delimited.separator_of(text)
    return replace(grid.of_rows(delimited.rows_of(text, separator)), separator=separator)


def _of_large_text(data: Data, head: bytes) -> Table:
    """Leave the rows to polars: as they are, else as UTF-8. Failing that, read them in Python."""
    # An even length keeps UTF-16 whole.
    text, encoding = _decode(head[: head.rfind(b"\n") + 1] if b"\0" not in head else head)
    if b"\n" not in head or (is_json(text) and text.lstrip().startswith("[")):
        if not (b"\r" in head or head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"[", b"{"))):
            raise InputError("The file's first line is over 1 MB long. Export it as CSV again.")
        return _of_text(_whole_text(data))

    def as_utf8() -> Table:
        whole = _whole_text(data)
        content, start = whole.encode(errors="replace"), whole[:_HEAD_BYTES]
        return _scanned(content, start.rpartition("\n")[0], lambda: _of_text(content.decode()))

    return _scanned(data, text, as_utf8) if encoding == "utf-8" else as_utf8()


def _scanned(data: Data, head: str, careful: Callable[[], Table]) -> Table:
    """Learn the layout from the first lines, and scan the rest when it is needed."""
    separator, skipped = None, 0
    if is_json(head):
        sample = of_records(islice(json_records(head), SAMPLE_ROWS))
    else:
        separator = delimited.separator_of(head)
        if separator == " ":
            return careful()
        rows = list(islice(delimited.rows_of(head, separator), SAMPLE_ROWS + 200))
        header = grid.find_header(rows[:200])
        sample, skipped = grid.of_rows(rows[:-1], header), header.last_row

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

    as_text = replace(
        sample, frame=scan({}), is_complete=False, separator=separator, careful=careful
    )
    return replace(as_text, typed=scan, careful=lambda: as_text)
