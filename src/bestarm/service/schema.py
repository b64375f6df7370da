"""The tables as they are now. A change here needs a migration."""

from sqlalchemy import BigInteger, Column, Double, Integer, MetaData, String, Table, Text

metadata = MetaData()

experiments = Table(
    "experiments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", String(64), nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False),
    Column("document", Text, nullable=False),
    Column("evidence", Text),
)
# A unit with no period has an arm kept for it, and has not been exposed.
units = Table(
    "units",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("unit", Text, primary_key=True),
    Column("arm", Integer, nullable=False),
    Column("period", Integer),
    Column("exposed", Double),
    Column("value", Double, nullable=False),
    Column("events", Integer, nullable=False),
    sqlite_with_rowid=False,
)
events = Table(
    "events",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("unit", Text, primary_key=True),
    Column("event", Text, primary_key=True),
    sqlite_with_rowid=False,
)
# The tally, kept up with every write, so that no read has to scan the units.
cells = Table(
    "cells",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("period", Integer, primary_key=True),
    Column("arm", Integer, primary_key=True),
    Column("visitors", BigInteger, nullable=False),
    Column("total", Double, nullable=False),
    Column("squares", Double, nullable=False),
    sqlite_with_rowid=False,
)
periods = Table(
    "periods",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("period", Integer, primary_key=True),
    Column("ended", Double, nullable=False),
    sqlite_with_rowid=False,
)
