"""The statements of traffic, compiled once. SQLAlchemy would spend more on each than the database does."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from itertools import chain
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles

from bestarm.service.storage.database import execute

_ROWS_A_STATEMENT = 50


class Among(sa.FunctionElement[bool]):
    """`Among(column)` holds where the column has one of the values that `rows` is given."""

    inherit_cache = True
    parameter = "among"


class AlsoAmong(Among):
    """The same for a second list, which is given as `also`."""

    inherit_cache = True
    parameter = "also"


class Gathered(sa.FunctionElement[Any]):
    """All of a column's values as a JSON list, for `columns`."""

    inherit_cache = True


@compiles(Among, "sqlite")
def _among_in_sqlite(element: Among, compiler: Any, **options: Any) -> str:
    values = f"SELECT value FROM json_each(:{element.parameter})"
    return f"{compiler.process(element.clauses)} IN ({values})"


@compiles(Among, "postgresql")
def _among_in_postgresql(element: Among, compiler: Any, **options: Any) -> str:
    return f"{compiler.process(element.clauses)} = ANY(%({element.parameter})s)"


@compiles(Gathered, "sqlite")
def _gathered_in_sqlite(element: Gathered, compiler: Any, **options: Any) -> str:
    return f"json_group_array({compiler.process(element.clauses)})"


@compiles(Gathered, "postgresql")
def _gathered_in_postgresql(element: Gathered, compiler: Any, **options: Any) -> str:
    return f"coalesce(json_agg({compiler.process(element.clauses)})::text, '[]')"


def rows(
    connection: sa.Connection,
    query: sa.Select[Any],
    among: Collection[Any],
    also: Collection[Any] = (),
    **parameters: Any,
) -> Sequence[Any]:
    if not among:
        return ()
    dialect = connection.dialect.name
    text, constants = _compiled(query, dialect)
    for name, own in (("among", list(among)), ("also", list(also))):
        parameters[name] = msgspec.json.encode(own).decode() if dialect == "sqlite" else own
    return list(execute(connection, text, constants | parameters).fetchall())


def columns(
    connection: sa.Connection, query: sa.Select[Any], among: Collection[Any], also: Collection[Any]
) -> list[list[Any]]:
    """Read `Gathered` columns, which costs half of what many rows do. SQLite keeps 15 digits."""
    (row,) = rows(connection, query, among, also)
    return list(map(msgspec.json.decode, row))


def upsert(
    connection: sa.Connection, table: sa.Table, rows: list[tuple[Any, ...]], *, adds: bool = False
) -> None:
    """Each row has every column. One whose key is there replaces the old cells, or `adds` to them."""
    # A statement for each row would give up Python's lock, and wait for it, at every one.
    for first in range(0, len(rows), _ROWS_A_STATEMENT):
        part = rows[first : first + _ROWS_A_STATEMENT]
        text = _upsert(table, connection.dialect.name, adds, len(part))
        execute(connection, text, tuple(chain.from_iterable(part)))


@cache
def _compiled(query: sa.Select[Any], dialect: str) -> tuple[str, dict[str, Any]]:
    compiled = query.compile(dialect=_dialect(dialect, "named", "pyformat"))
    return str(compiled), dict(compiled.params)


@cache
def _upsert(table: sa.Table, dialect: str, adds: bool, rows: int) -> str:
    insert: Any = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    changes = {
        column.name: column + new if adds else new
        for column, new in zip(table.c, insert.excluded, strict=True)
        if not column.primary_key
    }
    statement = insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
    text = str(statement.compile(dialect=_dialect(dialect, "qmark", "format")))
    return re.sub(
        r"(?<=VALUES )\(.*\)(?= ON CONFLICT)", lambda row: ", ".join([row[0]] * rows), text
    )


def _dialect(name: str, of_sqlite: str, of_postgresql: str) -> sa.Dialect:
    """The two drivers spell parameters differently."""
    if name == "sqlite":
        return sqlite.dialect(paramstyle=of_sqlite)
    return postgresql.psycopg.dialect(paramstyle=of_postgresql)  # type: ignore[no-untyped-call]
