"""Each unit's arms."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeAlias

import sqlalchemy as sa

from bestarm.service.routing import Enrolment
from bestarm.service.storage.prepared import AlsoAmong, Among, Gathered, columns, rows, upsert
from bestarm.service.storage.tables import experiments, is_described, keeps, units

Exposure: TypeAlias = tuple[int, int, float]  # the arm, the period and the time

_COLUMNS = units.c[("unit", *Enrolment._fields)]
_ENROLMENTS = sa.select(*_COLUMNS).where(
    units.c.experiment == sa.bindparam("id"), Among(units.c.unit)
)
_EXPOSURES = sa.select(
    *map(Gathered, units.c["unit", "experiment", "arm", "period", "exposed"])
).where(AlsoAmong(units.c.experiment), Among(units.c.unit), units.c.exposed.is_not(None))
_KEEPS = sa.select(keeps).where(Among(keeps.c.unit))


def _in_experiments(*conditions: sa.ColumnElement[bool]) -> sa.Select[Any]:
    """Naming the experiments lets the database go by the key of the units."""
    ids = sa.select(experiments.c.id).where(*conditions)
    return sa.select(units).where(units.c.experiment.in_(ids), Among(units.c.unit))


_EVERYWHERE = _in_experiments()
_IN_A_LAYER = _in_experiments(experiments.c.layer == sa.bindparam("layer"))


def enrolments(connection: sa.Connection, id: int, names: Collection[str]) -> dict[str, Enrolment]:
    return {row[0]: Enrolment(*row[1:]) for row in rows(connection, _ENROLMENTS, names, id=id)}


def exposures(
    connection: sa.Connection, ids: Collection[int], names: Collection[str]
) -> Iterator[tuple[str, int, Exposure]]:
    """Each comes with its unit, and its experiment's ID."""
    unit, id, *exposure = columns(connection, _EXPOSURES, names, ids)
    return zip(unit, id, zip(*exposure, strict=True), strict=True)


def enrolments_everywhere(connection: sa.Connection, unit: str) -> dict[int, Enrolment]:
    """By the experiment's ID."""
    return {row[0]: Enrolment(*row[2:]) for row in rows(connection, _EVERYWHERE, [unit])}


def enrolled_anywhere(connection: sa.Connection, names: Collection[str]) -> set[str]:
    return {row[1] for row in rows(connection, _EVERYWHERE, names)}


def first_in_layer(connection: sa.Connection, layer: str, names: Collection[str]) -> dict[str, int]:
    """Give the ID of the layer's experiment that each unit entered first."""
    found = rows(connection, _IN_A_LAYER, names, layer=layer)
    entries = [(Enrolment(*row[2:]).exposed or 0, row[0], row[1]) for row in found]
    return {unit: id for _, id, unit in sorted(entries, reverse=True)}


def enrol(connection: sa.Connection, id: int, new: Mapping[str, Enrolment]) -> None:
    upsert(connection, units, [(id, unit, *enrolment) for unit, enrolment in new.items()])


def remove(connection: sa.Connection, id: int, names: Collection[str]) -> None:
    connection.execute(units.delete().where(units.c.experiment == id, units.c.unit.in_(names)))


def kept_at(connection: sa.Connection, names: Collection[str]) -> dict[str, float]:
    return dict(rows(connection, _KEEPS, names))


def keep(connection: sa.Connection, times: Mapping[str, float]) -> None:
    """In one order for all writers, so that none waits for another in a circle."""
    upsert(connection, keeps, sorted(times.items()))


def forget_keeps(connection: sa.Connection, names: Collection[str]) -> None:
    connection.execute(keeps.delete().where(keeps.c.unit.in_(names)))


def latest_described(
    connection: sa.Connection, id: int, span: range, most: int
) -> dict[str, Enrolment]:
    """Give those of some periods that have attributes, the latest period's first."""
    is_in_the_span = units.c.period.between(span.start, span.stop - 1)
    query = sa.select(*_COLUMNS).where(units.c.experiment == id, is_in_the_span, is_described)
    found = connection.execute(query.order_by(units.c.period.desc()).limit(most))
    return {row[0]: Enrolment(*row[1:]) for row in found}


def after(connection: sa.Connection, id: int, unit: str, most: int) -> dict[str, Enrolment]:
    """Give the next units in the order of their IDs."""
    query = sa.select(*_COLUMNS).where(units.c.experiment == id, units.c.unit > unit)
    found = connection.execute(query.order_by(units.c.unit).limit(most))
    return {row[0]: Enrolment(*row[1:]) for row in found}
