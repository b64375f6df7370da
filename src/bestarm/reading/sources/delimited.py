"""Split text into rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from bestarm.core.errors import InputError
from bestarm.reading.sources import grid

_SEPARATORS = "\t;|, "
_ONE_COLUMN_WITH_COMMAS = re.compile(r"[^\W\d][^,\n]*\n(-?\d+(,\d+)?\s*?\n)+.{0,30}")


def rows_of(text: str, separator: str) -> Iterable[grid.Row]:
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


def separator_of(text: str) -> str:
    """Choose the separator that splits the most lines evenly; a space only if no other does."""
    lines = [line[:20_000] for line in text[:65536].splitlines()[:200]]

    def even_lines(separator: str) -> float:
        if separator == "," and _ONE_COLUMN_WITH_COMMAS.fullmatch(text[:500]):
            return 0
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(cells) for cells in rows if sum(map(bool, cells)) > 1)
        most = max(widths.values(), default=0)
        if separator == " ":
            return 0.5 if most > 1 else 0
        return most

    return max(_SEPARATORS, key=even_lines)
