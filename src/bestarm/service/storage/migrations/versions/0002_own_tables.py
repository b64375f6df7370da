"""Make the tables, and move into them all that a database of revision 0001 holds.

That revision used names that other programs use too, so a new database does not pass through it.
"""

import json
import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = None

_OLD_TABLES = ("experiments", "units", "events", "cells", "periods")
_MOVES = (
    "INSERT INTO bestarm_periods (experiment, period, ended) SELECT experiment, period, ended FROM periods",
    """INSERT INTO bestarm_units (experiment, unit, arm, period, exposed)
    SELECT experiment, unit, arm, period, exposed FROM units""",
    # An arm that was only kept is taken as drawn in the period under way.
    """UPDATE bestarm_units SET period = (
        SELECT max(period) FROM bestarm_periods WHERE experiment = bestarm_units.experiment
    ) WHERE period IS NULL""",
    """INSERT INTO bestarm_totals (experiment, unit, metric, value, events)
    SELECT experiment, unit, 'conversion', value, events FROM units WHERE events > 0""",
    # A rate's conversion had no row. Where a unit had one event, its value is known.
    """INSERT INTO bestarm_events (experiment, unit, name, number, id, value)
    SELECT u.experiment, u.unit, 'conversion',
        row_number() OVER (PARTITION BY u.experiment, u.unit ORDER BY e.event) - 1,
        nullif(e.event, ''), CASE WHEN u.events = 1 THEN u.value END
    FROM units u LEFT JOIN events e ON e.experiment = u.experiment AND e.unit = u.unit
    WHERE u.events > 0""",
    """INSERT INTO bestarm_visitors (experiment, period, arm, count)
    SELECT experiment, period, arm, visitors FROM cells""",
    # The squares were about the mean of all visitors.
    """INSERT INTO bestarm_cells (experiment, period, arm, metric, nonzero, total, squares)
    SELECT c.experiment, c.period, c.arm, 'conversion', n.nonzero, c.total,
        c.squares + c.total * c.total / c.visitors - c.total * c.total / n.nonzero
    FROM cells c JOIN (
        SELECT experiment, period, arm, count(*) AS nonzero FROM units WHERE events > 0
        GROUP BY experiment, period, arm
    ) n ON n.experiment = c.experiment AND n.period = c.period AND n.arm = c.arm""",
)


def upgrade() -> None:
    _create_tables()
    connection = op.get_bind()
    if not _is_of_revision_0001(connection):
        return
    if connection.dialect.name == "postgresql":  # a server of that release may still be writing
        op.execute(f"LOCK TABLE {', '.join(_OLD_TABLES)}")
    _move_experiments(connection)
    for statement in _MOVES:
        op.execute(statement)
    for table in _OLD_TABLES:
        op.drop_table(table)
    # That release then refuses the database, and does not start afresh in it.
    op.execute(f"UPDATE alembic_version SET version_num = '{revision}'")


def _is_of_revision_0001(connection: sa.Connection) -> bool:
    inspector = sa.inspect(connection)
    if not {*_OLD_TABLES, "alembic_version"} <= set(inspector.get_table_names()):
        return False
    columns = [column["name"] for column in inspector.get_columns("experiments")]
    return columns == ["id", "key", "revision", "document", "evidence"]


def _move_experiments(connection: sa.Connection) -> None:
    """The evidence is left behind, since it follows from the tally."""
    found = connection.execute(sa.text("SELECT id, key, revision, document FROM experiments"))
    for id, key, count, text in found.all():
        document = json.loads(text)
        started, period_end = document.pop("started"), document.pop("period_end")
        document["salt"], document["plan"]["private"] = secrets.token_hex(16), False
        row = {
            "id": id,
            "key": key,
            "revision": count,
            "started": started,
            "period_end": period_end,
            "due": min(period_end, document["next_closing"] or period_end),
            "document": json.dumps(document),
        }
        connection.execute(sa.table("bestarm_experiments", *map(sa.column, row)).insert(), row)
        row = {
            "experiment": id,
            "period": document["period"],
            "weights": json.dumps(document["weights"]),
            "began": period_end - document["plan"]["period_seconds"],
        }
        connection.execute(sa.table("bestarm_periods", *map(sa.column, row)).insert(), row)
    if connection.dialect.name == "postgresql":
        op.execute(
            "SELECT setval(pg_get_serial_sequence('bestarm_experiments', 'id'), max(id)) "
            "FROM bestarm_experiments"
        )


def _create_tables() -> None:
    whole, big, real, text = sa.Integer, sa.BigInteger, sa.Double, sa.Text
    op.create_table(
        "bestarm_experiments",
        sa.Column("id", whole, primary_key=True),
        sa.Column("key", sa.String(64), nullable=False, unique=True),
        sa.Column("revision", big, nullable=False),
        sa.Column("started", real),
        sa.Column("period_end", real),
        sa.Column("due", real, index=True),
        sa.Column("document", text, nullable=False),
    )
    op.create_table(
        "bestarm_checkpoints",
        sa.Column("experiment", whole, primary_key=True, autoincrement=False),
        sa.Column("state", sa.LargeBinary),
    )
    of_a_unit = {"experiment": whole, "unit": text}
    of_a_period = {"experiment": whole, "period": whole}
    _create("periods", of_a_period, weights=text, began=real, ended=real)
    _create("units", of_a_unit, arm=whole, period=whole, probability=real, exposed=real)
    _create("keeps", {"unit": text}, time=real)
    _create("events", of_a_unit | {"name": text, "number": whole}, id=text, value=real, time=real)
    _create("totals", of_a_unit | {"metric": text}, value=real, events=whole)
    _create("visitors", of_a_period | {"arm": whole}, count=big)
    of_a_cell = of_a_period | {"arm": whole, "metric": text}
    _create("cells", of_a_cell, nonzero=big, total=real, squares=real)
    _create("sessions", {"id": text}, data=sa.LargeBinary, expires=real)
    _create("heartbeat", {"id": whole}, time=real)


def _create(name: str, keys: dict[str, Any], **others: Any) -> None:
    op.create_table(
        f"bestarm_{name}",
        *(
            sa.Column(key, kind, primary_key=True, autoincrement=False)
            for key, kind in keys.items()
        ),
        *(sa.Column(key, kind) for key, kind in others.items()),
        sqlite_with_rowid=False,
    )
