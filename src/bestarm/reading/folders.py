"""Open a folder, a glob or a list of files as one table, which streams."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import narwhals as nw
import polars as pl

from bestarm.core.errors import InputError
from bestarm.core.wording import listing
from bestarm.reading.files import open_file
from bestarm.reading.table import Frame, NoRows, Table, of_frame

MAX_FILES = 20_000
_SUFFIXES = {".csv", ".tsv", ".parquet", ".jsonl", ".ndjson"}
_SMALL_BYTES = 1 << 23


def files_at(path: Path) -> list[Path] | None:
    """Return the files of a folder or a glob; None for a path that is neither."""
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if _SUFFIXES & {suffix.lower() for suffix in file.suffixes[-2:]}
            and not any(
                part[0] in "._" for part in file.relative_to(path).parts
            )  # engines' own files
        ]
    elif glob.escape(str(path)) != str(path) and not path.exists():
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    else:
        return None
    if not (files := sorted(filter(Path.is_file, found))):
        raise InputError(
            f"Cannot read {path}: it holds no CSV, Parquet or JSON Lines file. Check the path."
        )
    return files


def open_files(paths: Sequence[Path], sheet: str | None) -> Table:
    if len(paths) > MAX_FILES:
        raise InputError(
            f"There are {len(paths):,} files, and the limit is {MAX_FILES:,}. Merge some."
        )
    stream = sum(path.stat().st_size for path in paths if path.is_file()) > _SMALL_BYTES
    tables = {}
    for path in dict.fromkeys(paths):
        try:
            tables[path] = open_file(path, sheet, stream=stream)[0]
        except NoRows:
            continue  # engines write empty parts
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if not tables:
        raise NoRows
    return _joined(tables)


def _joined(tables: Mapping[Path, Table]) -> Table:
    (first_path, first), *_ = tables.items()
    for path, table in tables.items():
        if odd := set(table.columns) ^ set(first.columns):
            raise InputError(
                f"{path.name} and {first_path.name} differ in the column {listing(sorted(odd))}. "
                "Name only the files of one export, as in 'part-*.csv'."
            )

    def scan(types: Mapping[str, Any]) -> Frame:
        parts = []
        for path, table in tables.items():
            frame = (
                (table.typed(types) if table.typed else table.frame)
                .to_native()
                .select(*map(pl.col, first.columns))
            )
            # A folder named variant=A holds that column for its files.
            named = dict(part.split("=", 1) for part in path.parent.parts if "=" in part)
            parts.append(
                frame.with_columns(
                    pl.lit(unquote(value)).alias(name)
                    for name, value in named.items()
                    if name not in first.columns
                )
            )
        joined: Frame = nw.from_native(pl.concat(parts, how="diagonal_relaxed"))
        return joined

    def carefully() -> Table:
        return _joined(
            {path: table.careful() if table.careful else table for path, table in tables.items()}
        )

    return replace(
        of_frame(scan({}), (f"Read {len(tables):,} files as one.",)),
        separator=first.separator,
        typed=scan if all(table.typed for table in tables.values()) else None,
        careful=carefully if any(table.careful for table in tables.values()) else None,
    )
