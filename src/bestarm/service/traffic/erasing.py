"""Forget a person. What they added to each tally stays, in a row that leads back to nobody."""

import secrets
from collections.abc import Sequence

import sqlalchemy as sa
from msgspec import Struct

from bestarm.reading.dates import DAY
from bestarm.service.routing import Enrolment
from bestarm.service.storage import aliases, events, locks, units
from bestarm.service.storage.events import Event


class Erased(Struct):
    """How many IDs, arms and events the person had. All are 0 if nobody had that ID."""

    ids: int
    experiments: int
    events: int


def erase(connection: sa.Connection, unit: str) -> Erased:
    locks.everything(connection)
    if person := aliases.people(connection, [unit]).get(unit):
        unit = person.unit
    ids = aliases.ids_of(connection, unit)
    enrolments = units.enrolments_everywhere(connection, unit)
    own = events.of_units(connection, [unit])[unit]
    for id, enrolment in enrolments.items():
        leave_nameless(connection, id, enrolment, own)
        units.remove(connection, id, [unit])
    events.remove(connection, own)
    units.forget_keeps(connection, ids)
    aliases.forget(connection, unit)
    was_known = bool(person or enrolments or own)
    return Erased(len(ids) if was_known else 0, len(enrolments), len(own))


def leave_nameless(
    connection: sa.Connection, id: int, enrolment: Enrolment, own: Sequence[Event]
) -> None:
    """Give a unit's place in one experiment to a random ID, with no attributes and only the day."""
    name = f"nameless-{secrets.token_hex(12)}"
    day = enrolment.exposed and enrolment.exposed // DAY * DAY
    units.enrol(connection, id, {name: enrolment._replace(exposed=day, attributes=None)})
    copies = []
    for number, event in enumerate(events.counted_in(id, own)):
        copies.append(Event(name, number, event.name, None, event.value, None, True, id, [id]))
        event.counted.remove(id)
    events.store(connection, copies)
