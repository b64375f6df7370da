"""The events that some metric uses, each once, and the pass that gives them to their units."""

from dataclasses import dataclass, replace

import narwhals as nw

from bestarm.reading import vocabulary as v
from bestarm.reading.linking.exposures import START
from bestarm.reading.linking.ids import KEY
from bestarm.reading.linking.ledger import AGE, AT, Ledger
from bestarm.reading.linking.reducing import Figure, with_figures
from bestarm.reading.sources.repeats import has_repeats
from bestarm.reading.sources.table import Column, Frame, Table

_COPIES, _ID = "__copies", "__event_id"
_WIDEST_ZONE = 14 * 3600


@dataclass(frozen=True)
class Pass:
    """`units` have the ledger's figures. `events` have their `KEY`, `AT` and the ledger's values."""

    units: Frame
    events: Frame
    counts: dict[str, int]

    def again(self, wanted: dict[str, Figure], needed: list[str]) -> "Pass":
        """Add figures that depend on those of an earlier pass."""
        units, _ = with_figures(self.units, self.events, [START, *needed], wanted)
        return replace(self, units=units)


def used_events(ledger: Ledger, at: nw.Expr, event_id: Column | None, used: list[Column]) -> Frame:
    """`used` are the columns that the metrics read."""
    columns, values = ledger.events.columns, list(ledger.values)
    is_used = nw.col(KEY).is_null() & ~nw.col(KEY).is_null()  # none, if no metric is of events
    if values:
        is_used = nw.any_horizontal(~nw.col(values).is_null(), ignore_nulls=True)
    frame = columns.frame.with_columns(at.alias(AT), **ledger.values).filter(is_used)
    each_once = frame.select(KEY, AT, *values, nw.lit(1, nw.Int64).alias(_COPIES))
    if event_id is None:
        return each_once
    frame = frame.with_columns(
        nw.when(columns.is_present(event_id)).then(nw.col(event_id.key)).alias(_ID)
    )
    if not has_repeats(frame, nw.col(_ID)):
        return each_once

    alike = _what_copies_share(
        columns.table, event_id, [*filter(None, [ledger.events.event]), *used]
    )
    keys = list(dict.fromkeys([KEY, _ID, *(column.key for column in alike)]))
    merged = (
        frame.drop_nulls(_ID).group_by(keys).agg(nw.col(AT, *values).min(), nw.len().alias(_COPIES))
    )
    without_id = frame.filter(nw.col(_ID).is_null()).with_columns(nw.lit(1).alias(_COPIES))
    shape = nw.col(KEY, AT, *values), nw.col(_COPIES).cast(nw.Int64)
    return nw.concat([merged.select(*shape), without_id.select(*shape)])


def _what_copies_share(table: Table, event_id: Column, used: list[Column]) -> list[Column]:
    """An order's ID is on each of its lines too. Those are apart, unless each has the order's total."""
    if not v.mentions(event_id.name, v.TRANSACTION):
        return []
    rows = [row for row in zip(event_id.cells, *(own.cells for own in used), strict=True) if row[0]]
    orders = {row[0] for row in rows}
    are_totals = len(set(rows)) == len(orders) < 0.9 * len(rows)
    return used if are_totals else list(table.columns.values())


def first_pass(units: Frame, events: Frame, ledger: Ledger) -> Pass:
    is_known, window = ~nw.col(START).is_null(), ledger.clock.window
    counted = {
        "all": ~nw.col(_COPIES).is_null(),
        "known": is_known,
        "undated": is_known & nw.col(AT).is_null(),
        "early": AGE < 0,
        "just_early": (AGE < 0) & (AGE > -_WIDEST_ZONE),
        "repeated": nw.col(_COPIES) - 1,
    }
    if window:
        counted["late"] = window <= AGE
    units, counts = with_figures(units, events, [START], ledger.figures, counted)
    return Pass(units, events, counts)
