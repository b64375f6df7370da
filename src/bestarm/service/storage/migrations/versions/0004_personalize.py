"""The goal personalize: what each unit was shown and was like, and what was learned from that."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("bestarm_units", sa.Column("shown", sa.Integer))
    op.add_column("bestarm_units", sa.Column("attributes", sa.Text))
    op.add_column("bestarm_periods", sa.Column("scorecard", sa.Text))
    is_described = sa.text("attributes IS NOT NULL")
    op.create_index(
        "ix_bestarm_units_described",
        "bestarm_units",
        ["experiment", "period"],
        sqlite_where=is_described,
        postgresql_where=is_described,
    )
    op.create_table(
        "bestarm_models",
        sa.Column("experiment", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("state", sa.LargeBinary),
    )
