"""Rows of totals that share an arm and a period: parts of a whole, or the same visitors again?"""

import shlex
from collections import Counter, defaultdict
from typing import Any

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.reading import vocabulary as v
from bestarm.reading.layout import Layout
from bestarm.reading.spelling import is_missing, rough_count
from bestarm.reading.table import Column, Table

_TELLING = 20  # smaller counts may agree by chance


def redundant_rows(table: Table, layout: Layout, schema: Any, pools: bool) -> nw.Expr:
    """Mark the rows whose visitors other rows already count. `pools` says not to ask."""
    columns, sizes = table.columns, _sizes(table, layout)
    keys = list(
        zip(
            *(columns[n].cells for n in (layout.arm, layout.time, layout.by, layout.segment) if n),
            strict=True,
        )
    )
    arms = {label for label in columns[layout.arm].labels if not v.may_be_total(label)}
    _refuse_repeats(table, layout, sizes)
    marked = nw.lit(False)
    for name, column in columns.items():
        if name == layout.arm or name in layout.measures.values() or schema[name] != nw.String:
            continue
        label = nw.col(name).str.strip_chars(" ").fill_null("")
        totals = {
            cell
            for cell in column.labels
            if v.is_total(cell) or (v.may_be_total(cell) and len(v.words(cell)) < 3)
        }
        totalled = {key[0] for key, cell in zip(keys, column.cells, strict=True) if cell in totals}
        if totals == set(column.cells):
            continue
        if totals and name in layout.unused and arms <= totalled:
            marked |= ~label.is_in(list(totals))  # the parts may not cover the whole
        elif totals:
            marked |= label.is_in(list(totals))
        elif name in layout.unused and not column.is_number:
            if _blanks_sum_the_rest(column, keys, sizes):
                marked |= label.is_in(list(set(filter(is_missing, column.cells))))
            elif not pools and _shares_visitors(column, keys, sizes):
                raise InputError(
                    f"Each {name} has the same visitors, so adding the rows would count them twice. "
                    f"Pass --by {shlex.quote(name)} to analyze each, or --by none to add them."
                )
    return marked


def _sizes(table: Table, layout: Layout) -> list[int]:
    name = next(
        layout.measures[part] for part in ("visitors", "count", "misses") if part in layout.measures
    )
    return [rough_count(cell) for cell in table.columns[name].cells]


def _refuse_repeats(table: Table, layout: Layout, sizes: list[int]) -> None:
    rows = Counter(zip(sizes, *(column.cells for column in table.columns.values()), strict=True))
    for (size, *cells), count in rows.items():
        if layout.time and count > 1 and size >= _TELLING:
            row = dict(zip(table.columns, cells, strict=True))
            raise InputError(
                f"The row of arm {row[layout.arm]} for {row[layout.time]} is there {count} times, "
                "which would count its visitors again. Delete the copies, or pass --time none."
            )


def _blanks_sum_the_rest(column: Column, keys: list[Any], sizes: list[int]) -> bool:
    """Recognise the subtotals of SQL's ROLLUP."""
    balance, subtotalled = Counter[Any](), set()
    for key, cell, size in zip(keys, column.cells, sizes, strict=True):
        if not is_missing(key[0]):
            balance[key] += -size if is_missing(cell) else size
            subtotalled |= {key} if is_missing(cell) and size >= _TELLING else set()
    return bool(subtotalled) and not any(balance[key] for key in subtotalled)


def _shares_visitors(column: Column, keys: list[Any], sizes: list[int]) -> bool:
    groups = defaultdict(list)
    for key, cell, size in zip(keys, column.cells, sizes, strict=True):
        groups[key].append((cell, size))
    several = [rows for rows in groups.values() if len(dict(rows)) > 1]
    alike = all(len({size for _, size in rows}) == 1 and rows[0][1] >= _TELLING for rows in several)
    # Round figures are more likely a quota for each segment than one audience.
    return bool(several) and alike and any(rows[0][1] % 50 for rows in several)
