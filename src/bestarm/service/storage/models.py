"""What an experiment that personalizes has learned."""

import sqlalchemy as sa

from bestarm.service.storage.prepared import upsert
from bestarm.service.storage.tables import models


def get(connection: sa.Connection, id: int) -> bytes | None:
    state: bytes | None = connection.scalar(
        sa.select(models.c.state).where(models.c.experiment == id)
    )
    return state


def store(connection: sa.Connection, id: int, state: bytes) -> None:
    upsert(connection, models, [(id, state)])
