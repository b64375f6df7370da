"""The dashboard's sessions, which all workers share."""

import sqlalchemy as sa

from bestarm.service.storage.tables import sessions


def get(connection: sa.Connection, id: str, now: float) -> bytes | None:
    query = sa.select(sessions.c.data).where(sessions.c.id == id, sessions.c.expires > now)
    data: bytes | None = connection.scalar(query)
    return data


def add(connection: sa.Connection, id: str, data: bytes, now: float, seconds: float) -> None:
    connection.execute(sessions.delete().where(sessions.c.expires <= now))
    connection.execute(sessions.insert(), {"id": id, "data": data, "expires": now + seconds})


def delete(connection: sa.Connection, id: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.id == id))
