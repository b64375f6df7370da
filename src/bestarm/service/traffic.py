"""Apply one experiment's waiting assignments and conversions, with a few statements for them all."""

import random
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from bestarm.service.experiment import Router
from bestarm.service.models import Conversion, Refusal
from bestarm.service.schema import cells, events, units

Reply = dict[str, Any] | Refusal
REASONS = {
    "counted": "The conversion counts.",
    "capped": "The conversion counts, up to the experiment's max_value.",
    "duplicate": "This was counted before, so nothing changed.",
    "never_assigned": "The unit was never assigned an arm here, so nothing changed. Call assign first.",
    "window_closed": "The unit's conversion window has closed, so nothing changed.",
    "too_many_events": "The unit has had the experiment's max_events, so nothing changed.",
    "finished": "The experiment is finished, so nothing changed.",
    "no_value": "A value of 0 is no conversion, so nothing changed.",
}


class Visit(NamedTuple):
    """`how` is "expose"; "keep", which holds an arm but counts no visitor; "crawler"; or "preview"."""

    unit: str
    how: str = "expose"
    arm: str | None = None


def _matching(table: sa.Table, *names: str) -> list[Any]:
    return [table.c[name] == sa.bindparam(f"at_{name}") for name in ("experiment", *names)]


def _among(table: sa.Table, name: str) -> sa.Select[Any]:
    return sa.select(table).where(
        *_matching(table), table.c[name].in_(sa.bindparam("among", expanding=True))
    )


_UNITS, _EVENTS, _CELLS = _among(units, "unit"), _among(events, "unit"), _among(cells, "period")
_WRITES = {
    units: (("unit",), units.insert(), units.update().where(*_matching(units, "unit"))),
    cells: (
        ("period", "arm"),
        cells.insert(),
        cells.update().where(*_matching(cells, "period", "arm")),
    ),
}


class Traffic:
    """The caller holds the experiment's lock, so what is read here stays true until the commit."""

    def __init__(self, connection: sa.Connection, id: int, router: Router, now: float) -> None:
        self._connection, self._id, self._router, self._now = connection, id, router, now
        self._experiment = router.experiment
        self._changed_units: set[str] = set()
        self._new_events: list[dict[str, Any]] = []
        self._changes: dict[tuple[int, int], list[tuple[float | None, float]]] = defaultdict(list)

    def apply(self, items: Sequence[Visit | Conversion]) -> list[Reply]:
        self._units = {
            row["unit"]: row for row in self._read(_UNITS, {item.unit for item in items})
        }
        stored = set(self._units)
        paying = {
            item.unit
            for item in items
            if isinstance(item, Conversion) and not self._experiment.is_rate
        }
        self._events = {(row["unit"], row["event"]) for row in self._read(_EVENTS, paying & stored)}
        replies = [
            self._visit(item) if isinstance(item, Visit) else self._convert(item) for item in items
        ]
        self._write(units, [(self._units[unit], unit in stored) for unit in self._changed_units])
        if self._new_events:
            self._connection.execute(events.insert(), self._new_events)
        self._update_cells()
        return replies

    @property
    def counted_any(self) -> bool:
        return bool(self._changes)

    def _visit(self, visit: Visit) -> Reply:
        router, experiment = self._router, self._experiment
        if visit.how == "preview":
            try:
                return router.reply(experiment.position(visit.arm), "preview")
            except Refusal as refusal:
                return refusal
        if experiment.state == "finished":
            return router.reply(experiment.position(experiment.rolled_out), "finished")
        if visit.how == "crawler":
            return router.reply(router.control, "crawler")
        row = self._units.get(visit.unit)
        if row and row["period"] is not None:
            retired = row["arm"] in router.retired
            return router.reply(
                router.control if retired else row["arm"], "retired" if retired else "assigned"
            )
        if experiment.state == "paused":
            return router.reply(router.control, "paused")
        if row is None or row["arm"] in router.retired:
            arm = bisect_right(router.limits, random.random() * router.limits[-1])
            row = self._units[visit.unit] = {
                "experiment": self._id, "unit": visit.unit, "arm": arm,
                "period": None, "exposed": None, "value": 0.0, "events": 0,
            }  # fmt: skip
            self._changed_units.add(visit.unit)
        if visit.how == "keep":
            return router.reply(row["arm"], "kept")
        row["period"], row["exposed"] = experiment.period, self._now
        self._changed_units.add(visit.unit)
        self._changes[row["period"], row["arm"]].append((None, 0.0))
        return router.reply(row["arm"], "assigned")

    def _convert(self, conversion: Conversion) -> Reply:
        experiment, plan, row = (
            self._experiment,
            self._experiment.plan,
            self._units.get(conversion.unit),
        )
        event = conversion.unit, conversion.event_id or ""
        if experiment.is_rate and conversion.value not in (0, 1):
            return Refusal(
                422,
                "This experiment measures a rate, so a value is 1. For values, create it with max_value.",
            )
        if row is None or row["period"] is None:
            reason = "never_assigned"
        elif row["events"] if experiment.is_rate else event in self._events:
            reason = "duplicate"
        elif experiment.state == "finished":
            reason = "finished"
        elif self._now > row["exposed"] + plan.window_seconds or row["period"] < experiment.closed:
            reason = "window_closed"
        elif row["events"] >= plan.max_events:
            reason = "too_many_events"
        elif not conversion.value:
            reason = "no_value"
        else:
            value = min(row["value"] + conversion.value, plan.max_value or 1)
            reason = "capped" if value < row["value"] + conversion.value else "counted"
            self._changes[row["period"], row["arm"]].append((row["value"], value))
            row["value"], row["events"] = value, row["events"] + 1
            self._changed_units.add(conversion.unit)
            if not experiment.is_rate:
                self._events.add(event)
                self._new_events.append(
                    {"experiment": self._id, "unit": event[0], "event": event[1]}
                )
        return {
            "counted": reason in ("counted", "capped"),
            "reason": reason,
            "text": REASONS[reason],
        }

    def _update_cells(self) -> None:
        """Welford's update, for a new visitor at 0, and for a visitor whose value has changed."""
        stored = {
            (row["period"], row["arm"]): row
            for row in self._read(_CELLS, {key[0] for key in self._changes})
        }
        rows = []
        for (period, arm), changes in self._changes.items():
            cell = stored.get((period, arm), {"visitors": 0, "total": 0.0, "squares": 0.0})
            n, total, squares = cell["visitors"], cell["total"], cell["squares"]
            for old, new in changes:
                if old is None:
                    squares, n = squares + (total * total / (n * (n + 1)) if n else 0), n + 1
                else:
                    squares += (new - old) * (new + old - (2 * total + new - old) / n)
                    total += new - old
            row = {
                "experiment": self._id,
                "period": period,
                "arm": arm,
                "visitors": n,
                "total": total,
                "squares": squares,
            }
            rows.append((row, (period, arm) in stored))
        self._write(cells, rows)

    def _read(self, query: sa.Select[Any], among: set[Any]) -> list[dict[str, Any]]:
        if not among:
            return []
        found = self._connection.execute(query, {"at_experiment": self._id, "among": list(among)})
        return [dict(row) for row in found.mappings()]

    def _write(self, table: sa.Table, rows: list[tuple[dict[str, Any], bool]]) -> None:
        keys, insert, update = _WRITES[table]
        keys = ("experiment", *keys)
        if new := [row for row, is_stored in rows if not is_stored]:
            self._connection.execute(insert, new)
        if old := [
            {f"at_{k}" if k in keys else k: x for k, x in row.items()}
            for row, is_stored in rows
            if is_stored
        ]:
            self._connection.execute(update, old)
