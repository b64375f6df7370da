"""Locks across experiments, held until the commit. SQLite needs none, as its writers take turns.

They are taken in the order in which they stand here, and before any experiment's own.
"""

import sqlalchemy as sa

_STREAM, _IDENTITIES = 0x62657375, 0x62657376


def the_stream(connection: sa.Connection) -> None:
    """For changing events or outcomes, and for closing windows. Assignments go on beside it."""
    _take(connection, f"pg_advisory_xact_lock({_STREAM})")


def the_identities(connection: sa.Connection, *, shared: bool) -> None:
    """Assignments share it, so that no unit is enrolled while it is merged or erased."""
    _take(connection, f"pg_advisory_xact_lock{'_shared' if shared else ''}({_IDENTITIES})")


def everything(connection: sa.Connection) -> None:
    the_stream(connection)
    the_identities(connection, shared=False)


def _take(connection: sa.Connection, call: str) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT {call}")
