"""Rows of totals that share an arm and a period: parts of a whole, or the same visitors again?"""

from collections import Counter
from typing import Any

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.reading import vocabulary as v
from bestarm.reading.sources.table import Column, Table
from bestarm.reading.spelling import is_missing, rough_count
from bestarm.reading.units.layout import Layout

_TELLING = 20  # smaller counts may agree by chance


def redundant_rows(table: Table, layout: Layout, schema: Any) -> nw.Expr:
    """Mark the rows whose visitors other rows already count."""
    counter = next(iter(layout.totals.values()))
    sizes = [rough_count(cell) for cell in counter.cells]
    _refuse_repeats(table, layout, sizes)
    arms = layout.keys["arm"][0].cells if layout.keys["arm"] else ["all"] * table.sampled
    key_cells = [column.cells for columns in layout.keys.values() for column in columns]
    keys = list(zip(arms, *key_cells, strict=True))
    numbers = [*layout.totals.values(), *(measure.term.column for measure in layout.measures)]

    marked = nw.lit(False)
    for column in table.columns.values():
        if column in (*layout.keys["arm"], *numbers) or schema[column.key] != nw.String:
            continue
        label = nw.col(column.key).str.strip_chars(" ").fill_null("")
        totals = set(filter(_names_a_total, column.labels))
        if totals == set(column.cells):
            continue
        totalled = {arm for arm, cell in zip(arms, column.cells, strict=True) if cell in totals}
        covers_every_arm = all(arm in totalled or v.may_be_total(arm) or not arm for arm in arms)
        if totals and column in layout.unused and covers_every_arm:
            marked |= ~label.is_in(list(totals))  # the parts may not cover the whole
        elif totals:
            marked |= label.is_in(list(totals))
        elif column in layout.unused and _blanks_sum_the_rest(column, keys, sizes):
            marked |= label.is_in(list(set(filter(is_missing, column.cells))))
    return marked


def _names_a_total(label: str) -> bool:
    return v.is_total(label) or (v.may_be_total(label) and len(v.words(label)) < 3)


def _refuse_repeats(table: Table, layout: Layout, sizes: list[int]) -> None:
    if "period" not in layout.keys:
        return
    columns = list(
        dict.fromkeys([*layout.keys["period"], *layout.keys["arm"], *table.columns.values()])
    )
    rows = Counter(zip(sizes, *(column.cells for column in columns), strict=True))
    for (size, period, *cells), count in rows.items():
        if count > 1 and size >= _TELLING:
            arm = f" of arm {cells[0]}" if layout.keys["arm"] else ""
            raise InputError(
                f"The row{arm} for {period} is there {count} times, which would count its "
                f"visitors again. Delete the copies, or pass {option('time', 'none')}."
            )


def _blanks_sum_the_rest(column: Column, keys: list[tuple[str, ...]], sizes: list[int]) -> bool:
    """Recognise the subtotals of SQL's ROLLUP."""
    if column.is_number or not column.blanks:
        return False
    balance = Counter[tuple[str, ...]]()
    subtotalled = set()
    for key, cell, size in zip(keys, column.cells, sizes, strict=True):
        if is_missing(key[0]):
            continue
        balance[key] += -size if is_missing(cell) else size
        if is_missing(cell) and size >= _TELLING:
            subtotalled.add(key)
    return bool(subtotalled) and not any(balance[key] for key in subtotalled)
