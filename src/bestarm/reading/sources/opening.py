"""Open whatever the user gave as tables."""

import io
import os
from pathlib import Path
from typing import Any

from bestarm.core.errors import InputError
from bestarm.core.spec import Names
from bestarm.core.wording import shorten
from bestarm.reading.sources.files import open_file
from bestarm.reading.sources.folders import files_at, open_files
from bestarm.reading.sources.frames import of_object
from bestarm.reading.sources.table import Table


def open_tables(data: Any, sheet: Names) -> list[Table]:
    """Return one table, or for a workbook one for each sheet."""
    if isinstance(data, io.IOBase):
        data = getattr(data, "buffer", data).read()
        data = data.encode() if isinstance(data, str) else data
    if isinstance(data, bytes):
        return open_file(data, sheet)
    if paths := paths_of(data):
        try:
            return _open_paths([Path(path).expanduser() for path in paths], sheet)
        except (OSError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(
                f"Cannot read {shorten(paths[0], 200)}: {cause}. Check the path."
            ) from None
    return [of_object(data)]


def paths_of(data: Any) -> tuple[str, ...]:
    """Return the paths that `data` consists of; none if it is something else."""
    given = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(item, str | os.PathLike) for item in given):
        return tuple(map(str, given))
    return ()


def _open_paths(paths: list[Path], sheet: Names) -> list[Table]:
    if len(paths) > 1:
        return [open_files(paths, sheet)]
    (path,) = paths
    if files := files_at(path):
        return [open_files(files, sheet)]
    if path.is_fifo():  # a pipe can be read only once
        return open_file(path.read_bytes(), sheet)
    return open_file(path, sheet)
