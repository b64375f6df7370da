"""Create the tables, or bring them up to this release, in one transaction."""

from contextlib import closing
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.service.storage.database import UNAVAILABLE, Database, cause

VERSION_TABLE = "bestarm_version"
_LOCK = 0x62657374


def upgrade(database: Database) -> None:
    """A database from a newer release is left untouched."""
    try:
        if database.file and not database.file.exists():
            database.file.touch(0o600)
        with database.transaction(writes=True) as connection:
            if not database.file:  # several machines may start at once, and one may take long
                connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
            _upgrade(connection, database.name)
        if database.file:
            with closing(database.engine.raw_connection()) as raw:
                raw.cursor().execute("PRAGMA journal_mode=WAL")
    except UNAVAILABLE as error:
        raise InputError(
            f"Cannot use the database {database.name}: {cause(error)}. Check {option('database')}."
        ) from None
    finally:
        database.engine.dispose()


def _upgrade(connection: sa.Connection, name: str) -> None:
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    if found := set(context.get_current_heads()) - known:
        raise InputError(
            f"The database {name} is from a newer release (revision {found.pop()}). It was not "
            "changed. Upgrade bestarm, or use another."
        )
    command.upgrade(config, "head")
