"""Each unit's arm, events and total."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from bestarm.service.experiment import METRIC
from bestarm.service.routing import Enrolment
from bestarm.service.storage.prepared import Among, rows, upsert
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
    query = sa.select(*table.c[("unit", *columns)])
    return query.where(table.c.experiment == sa.bindparam("id"), Among(table.c.unit))


_ENROLMENTS = _of_units(units, *Enrolment._fields)
_TOTALS = _of_units(totals, "value").where(totals.c.metric == METRIC)
_EVENTS = _of_units(events, *Event._fields).where(events.c.name == METRIC)
_KEEPS = sa.select(keeps).where(Among(keeps.c.unit))


def enrolments(connection: sa.Connection, id: int, names: Collection[str]) -> dict[str, Enrolment]:
    return {row[0]: Enrolment(*row[1:]) for row in rows(connection, _ENROLMENTS, names, id=id)}


def enrolments_everywhere(connection: sa.Connection, unit: str) -> dict[int, Enrolment]:
    """By the experiment's ID."""
    query = sa.select(*units.c[("experiment", *Enrolment._fields)]).where(
        units.c.experiment.in_(sa.select(experiments.c.id)), units.c.unit == unit
    )
    return {row[0]: Enrolment(*row[1:]) for row in connection.execute(query)}


def enrol(connection: sa.Connection, id: int, new: Mapping[str, Enrolment]) -> None:
    upsert(connection, units, [(id, unit, *enrolment) for unit, enrolment in new.items()])


def kept_at(connection: sa.Connection, names: Collection[str]) -> dict[str, float]:
    return dict(rows(connection, _KEEPS, names))


def keep(connection: sa.Connection, times: Mapping[str, float]) -> None:
    """In one order for all writers, so that none waits for another in a circle."""
    upsert(connection, keeps, sorted(times.items()))


def totals_of(connection: sa.Connection, id: int, names: Collection[str]) -> dict[str, float]:
    return dict(rows(connection, _TOTALS, names, id=id))


def events_of(connection: sa.Connection, id: int, names: Collection[str]) -> dict[str, list[Event]]:
    found = defaultdict(list)
    for unit, *event in rows(connection, _EVENTS, names, id=id):
        found[unit].append(Event(*event))
    return found


def add_events(connection: sa.Connection, id: int, new: Sequence[tuple[str, int, Event]]) -> None:
    """Each has its unit, and its number among that unit's."""
    upsert(connection, events, [(id, unit, METRIC, number, *event) for unit, number, event in new])


def set_totals(connection: sa.Connection, id: int, new: Mapping[str, tuple[float, int]]) -> None:
    """Each unit has its value, and the count of its events."""
    upsert(connection, totals, [(id, unit, METRIC, *total) for unit, total in new.items()])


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
