"""Reduce events to a few figures for each unit."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl

from bestarm.reading.linking.frames import figures, left_join
from bestarm.reading.linking.ids import KEY
from bestarm.reading.sources.table import Frame

_PLACE = "__place"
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
    placed = units.to_native().collect().with_row_index(_PLACE)
    known: Frame = nw.from_native(placed.select(KEY, _PLACE, *needed).lazy())
    values = {name: own.value for name, own in wanted.items()}
    nowhere = len(placed)  # the place of the events of unknown units
    beside = left_join(events, known, KEY).select(
        nw.col(_PLACE).fill_null(nowhere), **values, **counted
    )

    columns = {
        name: np.full(nowhere + 1, 0.0 if own.merge == "sum" else np.nan)
        for name, own in wanted.items()
    }
    totals = dict.fromkeys(counted, 0)
    for batch in beside.to_native().collect_batches(maintain_order=False):
        for name, own in wanted.items():
            places = batch[_PLACE].to_numpy()[batch[name].is_not_null().to_numpy()]
            _REDUCERS[own.merge].at(columns[name], places, batch[name].drop_nulls().to_numpy())
        for name in counted:
            totals[name] += int(batch[name].sum())
    filled = [pl.Series(name, own[:nowhere], nan_to_null=True) for name, own in columns.items()]
    result: Frame = nw.from_native(placed.drop(_PLACE).with_columns(filled).lazy())
    return result, totals
