"""Several metrics on one stream of events; aliases, layers, history and webhooks."""

import json
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_MOVES = (
    # Where only the sum of a unit's values is known, one event that has an ID gets the rest of it.
    """INSERT INTO bestarm_stream (unit, number, name, id, value, time, is_trusted, only_for, counted)
    SELECT e.unit, row_number() OVER (PARTITION BY e.unit ORDER BY e.experiment, e.number) - 1,
        e.name, e.id,
        CASE WHEN e.value IS NULL AND row_number() OVER (
            PARTITION BY e.experiment, e.unit ORDER BY e.value IS NOT NULL, e.id IS NULL, e.number
        ) = 1 THEN t.value - coalesce(sum(e.value) OVER (PARTITION BY e.experiment, e.unit), 0)
        ELSE e.value END,
        e.time, TRUE, e.experiment, '[' || e.experiment || ']'
    FROM bestarm_events e JOIN bestarm_totals t ON t.experiment = e.experiment AND t.unit = e.unit""",
    """INSERT INTO bestarm_outcomes (experiment, period, arm, metric, nonzero, total, squares, absolute)
    SELECT experiment, period, arm, 0, nonzero, total, squares, total FROM bestarm_cells""",
    "INSERT INTO bestarm_listeners (event, experiment) SELECT 'conversion', id FROM bestarm_experiments",
)


def upgrade() -> None:
    _create_tables()
    for statement in _MOVES:
        op.execute(statement)
    for table in ("events", "totals", "cells"):
        op.drop_table(f"bestarm_{table}")
    connection = op.get_bind()
    update = sa.text("UPDATE bestarm_experiments SET document = :text WHERE id = :id")
    for id, text in connection.exec_driver_sql(
        "SELECT id, document FROM bestarm_experiments"
    ).all():
        with suppress(ValueError, LookupError, TypeError):  # a damaged one stays as it is
            connection.execute(update, {"id": id, "text": _with_metrics(text)})


def _with_metrics(text: str) -> str:
    document = json.loads(text)
    plan = document["plan"]
    metric = {
        "name": "conversion",
        "event": "conversion",
        "max_value": plan.pop("max_value"),
        "lower_is_better": plan.pop("lower_is_better"),
    }
    plan |= {"metrics": [metric], "traffic": 1.0, "when": {}}
    plan |= dict.fromkeys(["name", "layer", "webhook"])
    return json.dumps(document)


def _create_tables() -> None:
    whole, big, real, text = sa.Integer, sa.BigInteger, sa.Double, sa.Text
    op.add_column("bestarm_experiments", sa.Column("layer", text))
    op.add_column("bestarm_experiments", sa.Column("deleted", real))
    op.add_column("bestarm_units", sa.Column("saw_two_arms", sa.Boolean))
    of_an_event = {"unit": text, "number": whole}
    _create(
        "stream",
        of_an_event,
        name=text,
        id=text,
        value=real,
        time=real,
        is_trusted=sa.Boolean,
        only_for=whole,
        counted=text,
    )
    of_a_cell = {"experiment": whole, "period": whole, "arm": whole, "metric": whole}
    _create("outcomes", of_a_cell, nonzero=big, total=real, squares=real, absolute=real)
    _create("listeners", {"event": text, "experiment": whole})
    _create("aliases", {"unit": text}, person=text, luck=text, time=real)
    _create("mixed", {"experiment": whole}, count=big)
    _create("calls", {"id": text}, experiment=whole, body=text, attempts=whole, due=real)
    op.create_table(
        "bestarm_history",
        sa.Column("id", whole, primary_key=True),
        sa.Column("experiment", whole, index=True),
        sa.Column("time", real),
        sa.Column("kind", text),
        sa.Column("text", text),
    )
    op.create_index("ix_bestarm_aliases_person", "bestarm_aliases", ["person"])
    op.create_index("ix_bestarm_experiments_layer", "bestarm_experiments", ["layer"])


def _create(name: str, keys: dict[str, Any], /, **others: Any) -> None:
    """A migration shares no code, since it must stay as it is."""
    columns = [sa.Column(key, kind, autoincrement=False) for key, kind in (keys | others).items()]
    key = sa.PrimaryKeyConstraint(*keys)
    op.create_table(f"bestarm_{name}", *columns, key, sqlite_with_rowid=False)
