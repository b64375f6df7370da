"""Reports of uploads, which the admin may keep."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "bestarm_reports",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("time", sa.Double),
        sa.Column("title", sa.Text),
        sa.Column("verdict", sa.Text),
        sa.Column("page", sa.LargeBinary),
        sa.Column("spec", sa.LargeBinary),
    )
