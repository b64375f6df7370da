"""Rows of totals that share an arm and a period: parts of a whole, or the same visitors again?"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.reading import vocabulary as v
from bestarm.reading.sources.table import Column, Table
from bestarm.reading.spelling import is_missing, rough_count
from bestarm.reading.units.layout import Layout

_TELLING = 20  # smaller counts may agree by chance
_MOST_ROWS = 500_000  # that are looked through for subtotals
Cells: TypeAlias = Mapping[Column, Sequence[str]]
Sizes: TypeAlias = dict[tuple[str, ...], Counter[str]]


def redundant_rows(table: Table, layout: Layout, schema: Any) -> nw.Expr:
    """Mark the rows whose visitors other rows already count."""
    counter = next(iter(layout.totals.values()))
    _refuse_repeats(table, layout, counter)
    numbers = [*layout.totals.values(), *(measure.term.column for measure in layout.measures)]
    labelled = [
        column
        for column in table.columns.values()
        if column not in (*layout.keys["arm"], *numbers) and schema[column.key] == nw.String
    ]
    keys = [column for columns in layout.keys.values() for column in columns]
    needed = (counter, *keys, *labelled)
    cells: Cells = {column: column.cells for column in needed}
    if labelled and not table.is_complete:  # subtotals often come last
        cells = table.first_rows(~nw.col(counter.key).is_null(), _MOST_ROWS, *needed)

    marked = nw.lit(False)
    for column in labelled:
        labels = set(cells[column])
        has_blanks = (
            column in layout.unused and not column.is_number and any(map(is_missing, labels))
        )
        if len(labels) > 1 and (has_blanks or any(map(v.may_be_total, labels))):
            sizes = _sizes(column, counter, [key for key in keys if key is not column], cells)
            marked |= _redundant_in(column, sizes, is_unused=column in layout.unused)
    return marked


def _sizes(column: Column, counter: Column, keys: list[Column], cells: Cells) -> Sizes:
    """For each arm and period, count the visitors under each of a column's labels."""
    sizes: Sizes = defaultdict(Counter)
    for label, count, *key in zip(
        cells[column], cells[counter], *map(cells.__getitem__, keys), strict=True
    ):
        is_of_one_arm = not key or (key[0] and not v.is_total(key[0]))
        if is_of_one_arm or v.is_total(label):
            sizes[tuple(key)][label] += rough_count(count)
    return sizes


def _redundant_in(column: Column, sizes: Sizes, is_unused: bool) -> nw.Expr:
    label = column.text.fill_null("")
    labels = {own for group in sizes.values() for own in group}
    totals = [own for own in labels if v.is_total(own) or _covers_the_rest(own, sizes)]
    if (
        totals
        and is_unused
        and all(not group.keys().isdisjoint(totals) for group in sizes.values())
    ):
        return ~label.is_in(totals)  # the parts may not cover the whole
    if totals:
        return label.is_in(totals)
    if is_unused and _blanks_sum_the_rest(sizes):
        return label.is_in(list(filter(is_missing, labels)))
    return nw.lit(False)


def _covers_the_rest(label: str, sizes: Sizes) -> bool:
    """A label such as "All visitors" is a total if it has at least as many as the others together."""
    if not v.may_be_total(label) or len(v.words(label)) > 2:
        return False
    groups = [group for group in sizes.values() if label in group]
    has_parts = any(len(group) > 1 for group in groups)
    return has_parts and all(
        group[label] >= 0.95 * (group.total() - group[label]) for group in groups
    )


def _blanks_sum_the_rest(sizes: Sizes) -> bool:
    """Recognise the subtotals of SQL's ROLLUP."""
    sums = [
        (sum(count for label, count in group.items() if is_missing(label)), group.total())
        for key, group in sizes.items()
        if not (key and is_missing(key[0]))
    ]
    telling = [2 * blank == total for blank, total in sums if blank >= _TELLING]
    return bool(telling) and all(telling)


def _refuse_repeats(table: Table, layout: Layout, counter: Column) -> None:
    dates = layout.keys.get("period") or [c for c in table.columns.values() if c.is_date]
    if not dates:
        return
    columns = [counter, dates[0], *layout.keys["arm"], *table.columns.values()]
    rows = Counter(zip(*(column.cells for column in columns), strict=True))
    for (size, period, *cells), count in rows.items():
        if count > 1 and rough_count(size) >= _TELLING:
            arm = f" of arm {cells[0]}" if layout.keys["arm"] else ""
            raise InputError(
                f"The row{arm} for {period} is there {count} times, which would count its "
                "visitors again. Delete the copies."
            )
