"""The IDs that are known to be one person's."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from bestarm.service.storage.prepared import Among, rows, upsert
from bestarm.service.storage.tables import aliases


class Person(NamedTuple):
    """Their rows are under the ID `unit`. New draws go by `luck`, the ID that they had first."""

    unit: str
    luck: str


_PEOPLE = sa.select(*aliases.c["unit", "person", "luck"]).where(Among(aliases.c.unit))
_IDS = sa.select(aliases.c.unit).where(Among(aliases.c.person))


def people(connection: sa.Connection, names: Collection[str]) -> dict[str, Person]:
    """An ID with no alias is left out."""
    return {row[0]: Person(*row[1:]) for row in rows(connection, _PEOPLE, names)}


def ids_of(connection: sa.Connection, person: str) -> list[str]:
    """These include the person's own."""
    return [unit for (unit,) in rows(connection, _IDS, [person])] or [person]


def join(connection: sa.Connection, ids: Collection[str], person: Person, now: float) -> None:
    upsert(connection, aliases, [(id, *person, now) for id in ids])


def forget(connection: sa.Connection, person: str) -> None:
    connection.execute(aliases.delete().where(aliases.c.person == person))
