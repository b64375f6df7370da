"""Steps that each delete what is old among the next few units.

Each returns its last unit, or None at the end.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from bestarm.service.storage import aliases, events, experiments, locks, tables, units

_ROWS_A_STEP = 500


def mark_dropped(connection: sa.Connection, key: str, cutoff: float) -> int:
    """Count the closed periods that ended before the cutoff. From now on no export has their units."""
    record, periods = experiments.get(connection, key, lock=True), tables.periods.c
    experiment = record.experiment
    query = sa.select(sa.func.max(periods.period) + 1).where(
        periods.experiment == record.id, periods.period < experiment.closed, periods.ended < cutoff
    )
    if (dropped := connection.scalar(query) or 0) > experiment.dropped:
        experiment.dropped = dropped
        experiments.save(connection, record)
    return experiment.dropped


def units_before(connection: sa.Connection, last: str, id: int, period: int | None) -> str | None:
    """With no period, delete them all."""
    locks.everything(connection)
    found = units.after(connection, id, last, _ROWS_A_STEP)
    old = [unit for unit, own in found.items() if period is None or own.period < period]
    units.remove(connection, id, old)
    return _last_of(list(found))


def old_events(connection: sa.Connection, last: str, cutoff: float) -> str | None:
    """An event stays for as long as a row that it counts in does."""
    locks.everything(connection)
    names = _units_after(connection, tables.events, last)
    stream = events.of_units(connection, names).values()
    old = [event for own in stream for event in own if (event.time or 0) < cutoff]
    enrolled = {
        id: units.enrolments(connection, id, names)
        for id in {id for event in old for id in event.counted}
    }
    unused = [own for own in old if not any(own.unit in enrolled[id] for id in own.counted)]
    events.remove(connection, unused)
    return _last_of(names)


def old_aliases(connection: sa.Connection, last: str, cutoff: float) -> str | None:
    """A person's IDs stay together for as long as they are in any experiment."""
    locks.everything(connection)
    names, own = _units_after(connection, tables.aliases, last), tables.aliases.c
    query = sa.select(own.unit).where(
        own.unit.in_(names), own.unit == own.person, own.time < cutoff
    )
    old = set(connection.scalars(query))
    for person in old - units.enrolled_anywhere(connection, old):
        aliases.forget(connection, person)
    return _last_of(names)


def old_keeps(connection: sa.Connection, last: str, cutoff: float) -> str | None:
    locks.everything(connection)
    names, keeps = _units_after(connection, tables.keeps, last), tables.keeps
    connection.execute(keeps.delete().where(keeps.c.unit.in_(names), keeps.c.time < cutoff))
    return _last_of(names)


def _units_after(connection: sa.Connection, table: sa.Table, last: str) -> Sequence[str]:
    query = sa.select(table.c.unit).where(table.c.unit > last).order_by(table.c.unit)
    return connection.scalars(query.limit(_ROWS_A_STEP)).all()


def _last_of(names: Sequence[str]) -> str | None:
    return names[-1] if len(names) == _ROWS_A_STEP else None
