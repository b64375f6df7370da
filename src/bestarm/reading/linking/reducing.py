"""Reduce events to a few figures for each unit."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl

from bestarm.reading.linking.frames import figures, left_join
from bestarm.reading.linking.ids import KEY
from bestarm.reading.sources.table import Frame

_PLACE = "__place"
_SLOTS_AN_ID = 16  # at four bytes each, as much as a hash table takes
_REDUCERS = {"sum": np.add, "max": np.fmax, "min": np.fmin}


class Figure(NamedTuple):
    """`value` is of an event beside its unit, and null where it adds nothing."""

    merge: Literal["sum", "max", "min"]
    value: nw.Expr


def with_figures(
    units: Frame,
    events: Frame,
    needed: list[str],
    wanted: Mapping[str, Figure],
    counted: Mapping[str, nw.Expr] = {},
) -> tuple[Frame, dict[str, int]]:
    """Return the units with the `wanted` columns, and the sums of the `counted` over all events.

    `needed` are the units' columns that those expressions use. A sum of nothing is 0.
    """
    if units.implementation.is_polars():
        return _streamed(units, events, needed, wanted, counted)
    totals = {}
    if counted:
        beside = left_join(events, units.select(KEY, *needed), KEY).select(**counted)
        sums = figures(beside, **{name: nw.col(name).cast(nw.Int32).sum() for name in counted})
        totals = {name: int(total or 0) for name, total in sums.items()}
    return _grouped(units, events, wanted), totals


def _grouped(units: Frame, events: Frame, wanted: Mapping[str, Figure]) -> Frame:
    """The query names the units once. A join back to them would double it with every pass."""
    if not wanted:
        return units
    values = {name: own.value for name, own in wanted.items()}
    merged = {name: getattr(nw.col(name), own.merge)() for name, own in wanted.items()}
    beside = left_join(units, events, KEY).select(*units.columns, **values)
    return beside.group_by(units.columns).agg(**merged)


def _streamed(
    units: Frame,
    events: Frame,
    needed: list[str],
    wanted: Mapping[str, Figure],
    counted: Mapping[str, nw.Expr],
) -> tuple[Frame, dict[str, int]]:
    """polars would hold every event of so many groups, so each batch is added to its units' places."""
    known = units.to_native().collect()
    nowhere = len(known)  # the place of the events of unknown units
    values = {name: own.value.fill_null(np.nan) for name, own in wanted.items()}
    beside = _beside_their_units(events, known.select(KEY, *needed))
    beside = beside.select(nw.col(_PLACE).fill_null(nowhere), **values, **counted)

    columns = {
        name: np.full(nowhere + 1, 0.0 if own.merge == "sum" else np.nan)
        for name, own in wanted.items()
    }
    totals = dict.fromkeys(counted, 0)
    # In any other order, polars reads many files at once and holds them all.
    for batch in beside.to_native().collect_batches():
        places = batch[_PLACE].to_numpy()
        for name, own in wanted.items():
            cells = batch[name].to_numpy()
            filled = np.flatnonzero(~np.isnan(cells))
            _REDUCERS[own.merge].at(columns[name], places[filled], cells[filled])
        for name in counted:
            totals[name] += int(batch[name].sum())
    found = [pl.Series(name, own[:nowhere], nan_to_null=True) for name, own in columns.items()]
    result: Frame = nw.from_native(known.with_columns(found).lazy())
    return result, totals


def _beside_their_units(events: Frame, units: pl.DataFrame) -> Frame:
    """Give each event its unit's columns, and that unit's `_PLACE` among the rows."""
    units = units.with_row_index(_PLACE)
    place_of = _index_of(units[KEY]) if events.implementation.is_polars() else None
    if place_of is None:
        return left_join(events, nw.from_native(units.lazy()), KEY)
    cells = units.drop(KEY).to_struct().rechunk()
    found = pl.col(KEY).map_batches(
        lambda ids: cells.gather(place_of(ids)), cells.dtype, is_elementwise=True
    )
    beside: Frame = nw.from_native(events.to_native().with_columns(found.struct.unnest()))
    return beside


def _index_of(ids: pl.Series) -> Callable[[pl.Series], pl.Series] | None:
    """Whole IDs that lie close together index an array, in a third of the time of a hash table."""
    if ids.dtype != pl.Int64 or ids.is_empty():
        return None
    numbers = ids.to_numpy()
    before, after = int(numbers.min()) - 1, int(numbers.max()) + 1
    if after - before > _SLOTS_AN_ID * len(ids):
        return None
    slots = np.full(after - before + 1, -1, np.int32)
    slots[numbers - before] = np.arange(len(ids), dtype=np.int32)
    if np.count_nonzero(slots >= 0) < len(ids):
        return None  # a unit of several tests has several places

    def place_of(asked: pl.Series) -> pl.Series:
        places = pl.Series(slots[asked.fill_null(before).to_numpy().clip(before, after) - before])
        return places.set(places < 0, None)

    return place_of
