"""Connections to SQLite or PostgreSQL, and their transactions."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DataError, IntegrityError, SQLAlchemyError

from bestarm.core.errors import InputError, MissingExtra
from bestarm.core.options import option
from bestarm.service.refusals import Refusal

Result = TypeVar("Result")
UNAVAILABLE = (SQLAlchemyError, sqlite3.Error, OSError)
_OF_THE_DATA = (DataError, IntegrityError, sqlite3.DataError, sqlite3.IntegrityError)
WAIT_SECONDS = 10
# A writer neither waits long for a lock, nor keeps one long if its machine hangs.
_DEADLINES = (
    f"SELECT set_config('lock_timeout', '{WAIT_SECONDS}s', true), "
    f"set_config('idle_in_transaction_session_timeout', '{3 * WAIT_SECONDS}s', true)"
)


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
        self.address = address
        self.file: Path | None = None
        self._inode: int | None = None
        self.name = url.set(query={}).render_as_string(hide_password=True)
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            self.file = Path(url.database or "").expanduser().resolve()
            self.engine = sa.create_engine(
                "sqlite://", creator=self._sqlite, poolclass=sa.QueuePool, hide_parameters=True
            )
        elif url.get_backend_name() in ("postgres", "postgresql"):
            waits = {"connect_timeout": 5, "tcp_user_timeout": 1000 * WAIT_SECONDS}
            try:
                self.engine = sa.create_engine(
                    url.set(drivername="postgresql+psycopg"),
                    # PgBouncer gives each transaction another connection, with no statement prepared.
                    connect_args=waits | {"prepare_threshold": None},
                    pool_pre_ping=True,
                    pool_timeout=WAIT_SECONDS,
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
            timeout=WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        for pragma in (
            "synchronous=FULL",
            "fullfsync=ON",
            "secure_delete=ON",
            "cache_size=-131072",
            "wal_autocheckpoint=16384",
            f"journal_size_limit={1 << 27}",
        ):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[sa.Connection]:
        """A reader sees one snapshot. A writer's work is durable once this ends."""
        self._check_file()
        with self.engine.connect() as connection:
            if self.file:
                connection.begin()
                execute(connection, "BEGIN IMMEDIATE" if writes else "BEGIN")
            elif writes:
                connection.exec_driver_sql(_DEADLINES)
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection
            connection.commit()

    def _check_file(self) -> None:
        """SQLite would go on writing to a file that has been deleted or replaced."""
        if self.file and (inode := self.file.stat().st_ino) != self._inode:
            self.engine.dispose()
            self._inode = inode

    def run(self, work: Callable[..., Result], *arguments: Any, writes: bool) -> Result:
        """Call `work` in a transaction of its own, with that connection first."""
        with self.transaction(writes=writes) as connection:
            return work(connection, *arguments)


def execute(connection: sa.Connection, text: str, parameters: Any = ()) -> Any:
    """SQLite's own errors are understood everywhere, so its statements can skip SQLAlchemy's work."""
    driver = connection.connection.driver_connection
    if isinstance(driver, sqlite3.Connection):
        return driver.execute(text, parameters)
    return connection.exec_driver_sql(text, parameters)


def cause(error: BaseException) -> str:
    return str(getattr(error, "orig", None) or error).partition("\n")[0].rstrip(".")


def is_an_outage(error: BaseException) -> bool:
    """Say whether the database is at fault, and not what it was given."""
    return isinstance(error, UNAVAILABLE) and not isinstance(error, _OF_THE_DATA)


def may_pass(error: Exception) -> bool:
    """Say whether work in the background can simply be tried again."""
    return error.status in (404, 429, 503) if isinstance(error, Refusal) else is_an_outage(error)
