"""Each unit's arm, events and total."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from bestarm.service.experiment import METRIC
from bestarm.service.routing import Enrolment
from bestarm.service.storage.database import upsert
from bestarm.service.storage.tables import events, experiments, keeps, totals, units


class Event(NamedTuple):
    id: str | None
    value: float | None
    time: float | None


class UnitRow(NamedTuple):
    unit: str
    arm: int
    period: int
    probability: float | None
    exposed: float
    value: float


def _of_units(table: sa.Table, *columns: str) -> sa.Select[Any]:
    return sa.select(*table.c[("unit", *columns)]).where(
        table.c.experiment == sa.bindparam("id"),
        table.c.unit.in_(sa.bindparam("units", expanding=True)),
    )


_ENROLMENTS = _of_units(units, *Enrolment._fields)
_TOTALS = _of_units(totals, "value").where(totals.c.metric == METRIC)
_EVENTS = _of_units(events, *Event._fields).where(events.c.name == METRIC)
_KEEPS = sa.select(keeps).where(keeps.c.unit.in_(sa.bindparam("units", expanding=True)))


def _rows(connection: sa.Connection, query: Any, id: int, names: Collection[str]) -> Sequence[Any]:
    return connection.execute(query, {"id": id, "units": list(names)}).all() if names else ()


def enrolments(connection: sa.Connection, id: int, names: Collection[str]) -> dict[str, Enrolment]:
    return {row[0]: Enrolment(*row[1:]) for row in _rows(connection, _ENROLMENTS, id, names)}


def enrolments_everywhere(connection: sa.Connection, unit: str) -> dict[int, Enrolment]:
    """By the experiment's ID."""
    query = sa.select(*units.c[("experiment", *Enrolment._fields)]).where(
        units.c.experiment.in_(sa.select(experiments.c.id)), units.c.unit == unit
    )
    return {row[0]: Enrolment(*row[1:]) for row in connection.execute(query)}


def enrol(connection: sa.Connection, id: int, new: Mapping[str, Enrolment]) -> None:
    rows = [{"experiment": id, "unit": unit, **own._asdict()} for unit, own in new.items()]
    upsert(connection, units, rows)


def kept_at(connection: sa.Connection, names: Collection[str]) -> dict[str, float]:
    return dict(connection.execute(_KEEPS, {"units": list(names)}).all()) if names else {}


def keep(connection: sa.Connection, times: Mapping[str, float]) -> None:
    """In one order for all writers, so that none waits for another in a circle."""
    upsert(connection, keeps, [{"unit": unit, "time": times[unit]} for unit in sorted(times)])


def totals_of(connection: sa.Connection, id: int, names: Collection[str]) -> dict[str, float]:
    return dict(_rows(connection, _TOTALS, id, names))


def events_of(connection: sa.Connection, id: int, names: Collection[str]) -> dict[str, list[Event]]:
    found = defaultdict(list)
    for unit, *event in _rows(connection, _EVENTS, id, names):
        found[unit].append(Event(*event))
    return found


def add_events(connection: sa.Connection, id: int, new: Sequence[tuple[str, int, Event]]) -> None:
    """Each has its unit, and its number among that unit's."""
    rows = [
        {"experiment": id, "unit": unit, "name": METRIC, "number": number, **event._asdict()}
        for unit, number, event in new
    ]
    upsert(connection, events, rows)


def set_totals(connection: sa.Connection, id: int, new: Mapping[str, tuple[float, int]]) -> None:
    rows = [
        {"experiment": id, "unit": unit, "metric": METRIC, "value": value, "events": count}
        for unit, (value, count) in new.items()
    ]
    upsert(connection, totals, rows)


def exposed_after(connection: sa.Connection, id: int, unit: str, most: int) -> list[UnitRow]:
    """Give the next units in the order of their IDs."""
    is_its_total = sa.and_(
        totals.c.experiment == id, totals.c.unit == units.c.unit, totals.c.metric == METRIC
    )
    query = (
        sa.select(*units.c[UnitRow._fields[:-1]], sa.func.coalesce(totals.c.value, 0.0))
        .select_from(units.outerjoin(totals, is_its_total))
        .where(units.c.experiment == id, units.c.unit > unit, units.c.exposed.is_not(None))
    )
    return list(map(UnitRow._make, connection.execute(query.order_by(units.c.unit).limit(most))))
