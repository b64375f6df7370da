"""The tables as they are now. A change here needs a migration."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

metadata = MetaData()


def _table(name: str, keys: dict[str, Any], /, **others: Any) -> Table:
    """The prefix lets another program share the database."""
    return Table(
        f"bestarm_{name}",
        metadata,
        *(Column(key, kind, primary_key=True, autoincrement=False) for key, kind in keys.items()),
        *(Column(key, kind) for key, kind in others.items()),
        sqlite_with_rowid=False,
    )


def _state_table(name: str) -> Table:
    key = Column("experiment", Integer, primary_key=True, autoincrement=False)
    return Table(f"bestarm_{name}", metadata, key, Column("state", LargeBinary))


# Traffic sets `started` and `period_end` with the first visitor of the experiment and of a period.
# `due` is when the clock must next look at it. A finished one has no `layer`. One that is
# `deleted` keeps its row, so that no other gets its ID.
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
    Column("layer", Text, index=True),
    Column("deleted", Double),
)
listeners = _table("listeners", {"event": Text, "experiment": Integer})
# `weights` is a JSON list. It and `began` are null for a period of revision 0001.
# A `scorecard` is kept until its period closes.
periods = _table(
    "periods",
    {"experiment": Integer, "period": Integer},
    weights=Text,
    began=Double,
    ended=Double,
    scorecard=Text,
)
units = _table(
    "units",
    {"experiment": Integer, "unit": Text},
    arm=Integer,
    period=Integer,
    probability=Double,
    exposed=Double,
    saw_two_arms=Boolean,
    shown=Integer,
    attributes=Text,
)
is_described = units.c.attributes.is_not(None)
Index(
    "ix_bestarm_units_described",
    *units.c["experiment", "period"],
    sqlite_where=is_described,
    postgresql_where=is_described,
)
# When each unit last had a bulk evaluation, which is all that it takes to know its arms.
keeps = _table("keeps", {"unit": Text}, time=Double)
# A person's own ID has a row too.
aliases = _table("aliases", {"unit": Text}, person=Text, luck=Text, time=Double)
Index("ix_bestarm_aliases_person", aliases.c.person)
# `id` is the sender's. `counted` is a JSON list of experiments, so an event is one row however many
# it feeds.
events = _table(
    "stream",
    {"unit": Text, "number": Integer},
    name=Text,
    id=Text,
    value=Double,
    time=Double,
    is_trusted=Boolean,
    only_for=Integer,
    counted=Text,
)

# The tally, kept up with every write, so that no read has to scan the units. `squares` is about
# the mean of the `nonzero` units.
visitors = _table(
    "visitors", {"experiment": Integer, "period": Integer, "arm": Integer}, count=BigInteger
)
cells = _table(
    "outcomes",
    {"experiment": Integer, "period": Integer, "arm": Integer, "metric": Integer},
    nonzero=BigInteger,
    total=Double,
    squares=Double,
    absolute=Double,
)
mixed = _table("mixed", {"experiment": Integer}, count=BigInteger)  # units that saw two arms
# What the closed periods add up to. It only saves time: it is made again if it cannot be read.
checkpoints = _state_table("checkpoints")
models = _state_table("models")

history = Table(
    "bestarm_history",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("experiment", Integer, index=True),
    Column("time", Double),
    Column("kind", Text),
    Column("text", Text),
)
calls = _table("calls", {"id": Text}, experiment=Integer, body=Text, attempts=Integer, due=Double)

# Reports of uploads that the admin asked to keep. The files themselves never are.
reports = Table(
    "bestarm_reports",
    metadata,
    Column("id", Text, primary_key=True),
    Column("time", Double),
    Column("title", Text),
    Column("verdict", Text),
    Column("page", LargeBinary),
    Column("spec", LargeBinary),
)

sessions = _table("sessions", {"id": Text}, data=LargeBinary, expires=Double)
heartbeat = _table("heartbeat", {"id": Integer}, time=Double)
