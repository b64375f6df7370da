"""The tables as they are now. A change here needs a migration."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

metadata = MetaData()


def _table(name: str, keys: dict[str, Any], **others: Any) -> Table:
    """The prefix lets another program share the database."""
    return Table(
        f"bestarm_{name}",
        metadata,
        *(Column(key, kind, primary_key=True, autoincrement=False) for key, kind in keys.items()),
        *(Column(key, kind) for key, kind in others.items()),
        sqlite_with_rowid=False,
    )


# Traffic sets `started` and `period_end` with the first visitor of the experiment and of a period.
# `due` is when the clock must next look at it.
experiments = Table(
    "bestarm_experiments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", String(64), nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False),
    Column("started", Double),
    Column("period_end", Double),
    Column("due", Double, index=True),
    Column("document", Text, nullable=False),
)
# `weights` is a JSON list. It and `began` are null for a period of revision 0001.
periods = _table(
    "periods", {"experiment": Integer, "period": Integer}, weights=Text, began=Double, ended=Double
)
units = _table(
    "units",
    {"experiment": Integer, "unit": Text},
    arm=Integer,
    period=Integer,
    probability=Double,
    exposed=Double,
)
# When each unit last had a bulk evaluation, which is all that it takes to know its arms.
keeps = _table("keeps", {"unit": Text}, time=Double)
# The events that counted. `id` is the sender's. Revision 0001 kept no time, and only their sum.
events = _table(
    "events",
    {"experiment": Integer, "unit": Text, "name": Text, "number": Integer},
    id=Text,
    value=Double,
    time=Double,
)
# Each unit's capped sum, if it has had an event.
totals = _table(
    "totals", {"experiment": Integer, "unit": Text, "metric": Text}, value=Double, events=Integer
)

# The tally, kept up with every write, so that no read has to scan the units. `squares` is about
# the mean of the `nonzero` units.
visitors = _table(
    "visitors", {"experiment": Integer, "period": Integer, "arm": Integer}, count=BigInteger
)
cells = _table(
    "cells",
    {"experiment": Integer, "period": Integer, "arm": Integer, "metric": Text},
    nonzero=BigInteger,
    total=Double,
    squares=Double,
)
# What the closed periods add up to. It only saves time: it is made again if it cannot be read.
checkpoints = Table(
    "bestarm_checkpoints",
    metadata,
    Column("experiment", Integer, primary_key=True, autoincrement=False),
    Column("state", LargeBinary),
)

sessions = _table("sessions", {"id": Text}, data=LargeBinary, expires=Double)
heartbeat = _table("heartbeat", {"id": Integer}, time=Double)
