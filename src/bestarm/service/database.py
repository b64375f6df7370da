"""Connections to SQLite or PostgreSQL, their transactions, and migrations."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from bestarm.core.errors import InputError, MissingExtra
from bestarm.core.options import option

UNAVAILABLE = (SQLAlchemyError, sqlite3.Error, OSError)
_WAIT_SECONDS = 10
_MIGRATION_LOCK = 0x62657374


class Database:
    def __init__(self, address: str) -> None:
        """`address` is a SQLite file's path, or a sqlite:// or postgresql:// URL."""
        try:
            url = (
                sa.make_url(address)
                if "://" in address
                else sa.URL.create("sqlite", database=address)
            )
        except (ArgumentError, ValueError):
            url = sa.URL.create("")
        self.file: Path | None = None
        self._inode: int | None = None
        self.name = url.set(query={}).render_as_string(hide_password=True)
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            self.file = Path(url.database or "").expanduser().resolve()
            self.engine = sa.create_engine(
                "sqlite://", creator=self._sqlite, poolclass=sa.QueuePool, hide_parameters=True
            )
        elif url.get_backend_name() in ("postgres", "postgresql"):
            waits = {"connect_timeout": 5, "tcp_user_timeout": 1000 * _WAIT_SECONDS}
            try:
                self.engine = sa.create_engine(
                    url.set(drivername="postgresql+psycopg"),
                    connect_args=waits,
                    pool_timeout=_WAIT_SECONDS,
                    hide_parameters=True,
                )
            except ImportError as error:
                raise MissingExtra("PostgreSQL", "postgres") from error
        else:
            raise InputError(
                f"{option('database')} must be a file's path, sqlite:///FILE or postgresql://USER@HOST/NAME."
            )

    def _sqlite(self) -> sqlite3.Connection:
        assert self.file is not None
        # mode=rw: a file that has gone missing must not come back as an empty one.
        connection = sqlite3.connect(
            f"{self.file.as_uri()}?mode=rw",
            timeout=_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        for pragma in (
            "synchronous=FULL",
            "fullfsync=ON",
            "cache_size=-131072",
            "wal_autocheckpoint=16384",
        ):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[sa.Connection]:
        """A reader sees one snapshot. A writer's work is durable once this ends."""
        self._check_file()
        with self.engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
            elif writes:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s'")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection
            connection.commit()

    def _check_file(self) -> None:
        """SQLite would go on writing to a file that has been deleted or replaced."""
        if self.file and (inode := self.file.stat().st_ino) != self._inode:
            self.engine.dispose()
            self._inode = inode

    def migrate(self) -> None:
        """Create or upgrade the tables. A database from a newer release is left untouched."""
        from alembic import command
        from alembic.config import Config
        from alembic.migration import MigrationContext
        from alembic.script import ScriptDirectory

        config = Config()
        config.set_main_option(
            "script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%")
        )
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        try:
            if self.file and not self.file.exists():
                self.file.touch(0o600)
            with self.transaction(writes=True) as connection:
                if not self.file:  # several machines may start at once
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                if found := set(MigrationContext.configure(connection).get_current_heads()) - known:
                    raise InputError(
                        f"The database {self.name} is from a newer release, or from another program "
                        f"(version {found.pop()}). It was not changed. Upgrade bestarm, or use another."
                    )
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
            if self.file:
                with closing(self._sqlite()) as raw:
                    raw.execute("PRAGMA journal_mode=WAL")
        except UNAVAILABLE as error:
            raise InputError(
                f"Cannot use the database {self.name}: {cause(error)}. Check {option('database')}."
            ) from None
        finally:
            self.engine.dispose()


def cause(error: BaseException) -> str:
    return str(getattr(error, "orig", None) or error).partition("\n")[0].rstrip(".")
