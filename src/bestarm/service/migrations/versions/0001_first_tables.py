"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "experiments",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("key", sa.String(64), nullable=False, unique=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
        sa.Column("evidence", sa.Text),
    )
    whole, real = sa.Integer, sa.Double
    _create(
        "units", {"unit": sa.Text}, arm=whole, period=whole, exposed=real, value=real, events=whole
    )
    _create("events", {"unit": sa.Text, "event": sa.Text})
    _create(
        "cells", {"period": whole, "arm": whole}, visitors=sa.BigInteger, total=real, squares=real
    )
    _create("periods", {"period": whole}, ended=real)


def _create(table: str, keys: dict[str, Any], **others: Any) -> None:
    op.create_table(
        table,
        sa.Column("experiment", sa.Integer, primary_key=True),
        *(sa.Column(name, kind, primary_key=True) for name, kind in keys.items()),
        *(
            sa.Column(name, kind, nullable=name in ("period", "exposed"))
            for name, kind in others.items()
        ),
        sqlite_with_rowid=False,
    )
