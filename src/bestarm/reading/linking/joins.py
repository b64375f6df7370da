"""Add the columns of another table to the rows of the same units."""

from collections.abc import Sequence
from dataclasses import replace

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.wording import listing, plural
from bestarm.reading import vocabulary as v
from bestarm.reading.linking.frames import all_columns, figures, left_join, resampled
from bestarm.reading.linking.ids import KEY, Ids, keyed, no_match
from bestarm.reading.sources.repeats import has_repeats
from bestarm.reading.sources.table import Table

_FOUND = "__found"


def with_their_units(
    events: Table, exposures: Table, joins: Sequence[Table]
) -> tuple[Table, list[Table]]:
    """Events may have only a session's ID, and one of the `joins` say whose each session is.

    Return the events, and the joins that are left for the exposures.
    """
    for other in joins:
        ids = [own for own in other.columns.values() if v.is_id(own.name)]
        of_units = [own for own in ids if exposures.get(own.name)]
        of_events = [own for own in ids if events.get(own.name)]
        if of_units and of_events and not set(of_units) & set(of_events):
            key = of_events[0]
            events = joined(Ids(events, events.find(key.name, "join")), Ids(other, key))
            return events, [own for own in joins if own is not other]
    return events, list(joins)


def joined(own: Ids, other: Ids) -> Table:
    """A column that both have keeps the first table's cells."""
    table = own.table
    new = [
        column
        for column in other.table.columns.values()
        if column is not other.column and table.get(column.name) is None
    ]
    added = [
        replace(column, key=f"__joined{len(table.columns) + at}") for at, column in enumerate(new)
    ]
    cells = {to.key: nw.col(column.key) for to, column in zip(added, new, strict=True)}
    more = keyed(other, own).select(KEY, **cells).drop_nulls(KEY)
    if has_repeats(more, nw.col(KEY)) and has_repeats(more := more.unique(), nw.col(KEY)):
        raise InputError(
            f"What is joined has different rows for one {other.column.name}. Keep a row for each, or "
            f"pass it as {option('events')}."
        )
    frame = left_join(
        keyed(own, other), more.with_columns(nw.lit(1).alias(_FOUND)), KEY, keeps_order=True
    )
    counts = figures(frame, rows=nw.len(), found=nw.col(_FOUND).count())
    if not counts["found"]:
        raise no_match(own, other, "join", "join_unit")
    notes = [f"Joined {listing(column.name for column in added) or 'no new column'}."]
    if missing := counts["rows"] - counts["found"]:
        notes.append(f"{plural(missing, 'row')} had nothing to join, and are blank there.")
    return resampled(
        replace(table, notes=(*table.notes, *notes)), frame, [*all_columns(table), *added]
    )
