"""Open a folder, a glob or a list of files as one table, which streams."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from bestarm.core.errors import Choice, InputError, Question
from bestarm.core.spec import Names
from bestarm.core.wording import listing
from bestarm.reading.sources.files import open_file
from bestarm.reading.sources.joining import Part, joined
from bestarm.reading.sources.table import NoRows, Table

MAX_FILES = 20_000
_SUFFIXES = {".csv", ".tsv", ".parquet", ".jsonl", ".ndjson"}
_SMALL_BYTES = 1 << 23


def files_at(path: Path) -> list[Path] | None:
    """Return the files of a folder or a glob; None for a path that is neither."""
    if path.is_dir():
        found = [file for file in path.rglob("*") if _is_data(file.relative_to(path))]
    elif glob.escape(str(path)) != str(path) and not path.exists():
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    else:
        return None
    if not (files := sorted(filter(Path.is_file, found))):
        raise InputError(
            f"Cannot read {path}: it holds no CSV, Parquet or JSON Lines file. Check the path."
        )
    return files


def _is_data(file: Path) -> bool:
    """Engines begin the names of their own files with a dot or an underscore."""
    suffixes = {suffix.lower() for suffix in file.suffixes[-2:]}
    return bool(suffixes & _SUFFIXES) and not any(part[0] in "._" for part in file.parts)


def open_files(paths: Sequence[Path], sheet: Names) -> Table:
    if len(paths) > MAX_FILES:
        raise InputError(
            f"There are {len(paths):,} files, and the limit is {MAX_FILES:,}. Merge some."
        )
    paths = list({path.resolve(): path for path in paths}.values())
    stream = sum(path.stat().st_size for path in paths if path.is_file()) > _SMALL_BYTES
    parts = []
    for path, name in zip(paths, _short_names(paths), strict=True):
        try:
            tables = open_file(path, sheet, stream=stream)
        except NoRows:
            continue  # engines write empty parts
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        parts.append(Part(name, _only_table(tables, path), _folder_columns(path)))
    if not parts:
        raise NoRows
    return joined(parts, "file")


def _only_table(tables: list[Table], path: Path) -> Table:
    if len(tables) > 1:
        choices = [Choice("sheet", table.sheet) for table in tables]
        sheets = listing(table.sheet for table in tables)
        raise Question(f"{path} has the sheets {sheets}, and one of each file is read.", choices)
    return tables[0]


def _short_names(paths: Sequence[Path]) -> list[str]:
    """Name each file by its stem if that tells them apart, else by its path."""
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    whole_paths = [path.resolve() for path in paths]
    common = os.path.commonpath(whole_paths)
    return [path.relative_to(common).as_posix() for path in whole_paths]


def _folder_columns(path: Path) -> dict[str, str]:
    """A folder named variant=A holds that column for its files."""
    pairs = [part.split("=", 1) for part in path.parent.parts if "=" in part]
    return {name: unquote(value) for name, value in pairs}
