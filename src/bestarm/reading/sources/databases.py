"""Open tables and queries of a database, where they lie and without the right to write."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeAlias

import narwhals as nw

from bestarm.core.addresses import hidden_in, without_password
from bestarm.core.errors import InputError, MissingExtra
from bestarm.core.options import option
from bestarm.core.wording import listing, shorten
from bestarm.reading.sources.table import Table, of_frame

Opener: TypeAlias = Callable[[str], Table]
_DRIVERS = ("psycopg", "duckdb", "_duckdb", "ibis")
_CONNECT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[Opener]:
    """Yield a function that opens a table or a query. All that is read is of one moment."""
    scheme = address.partition("://")[0].partition("+")[0].lower()
    if scheme in ("postgresql", "postgres"):
        connection = _postgres(f"postgresql://{address.partition('://')[2]}")
    elif scheme == "duckdb" or address.endswith((".duckdb", ".ddb", ".db")):
        connection = _duckdb(address.removeprefix("duckdb://"))
    else:
        raise InputError(
            f"{option('connect')} is not an address that is known. Give postgresql://user@host/name, "
            "or duckdb://FILE."
        )
    try:
        with connection as opener:
            yield opener
    except Exception as error:
        if not _is_of_a_driver(error):
            raise
        cause = shorten(hidden_in(" ".join(str(_first_of(error)).split()), address), 300)
        raise InputError(
            f"Cannot read {without_password(address)}: {cause}. Check that it is up, and the "
            "address, password and names."
        ) from None


def _is_of_a_driver(error: BaseException | None) -> bool:
    return type(error).__module__.partition(".")[0] in _DRIVERS


def _first_of(error: BaseException) -> BaseException:
    """When a query fails, so does the closing of its cursor, which would hide the cause."""
    earlier = error.__context__
    return _first_of(earlier) if earlier and _is_of_a_driver(earlier) else error


@contextmanager
def _duckdb(path: str) -> Iterator[Opener]:
    try:
        import duckdb
    except ImportError:
        raise MissingExtra("A DuckDB file", "duckdb") from None
    with closing(duckdb.connect(path, read_only=True)) as connection:
        yield lambda source: of_frame(nw.from_native(connection.sql(_query(source, "duckdb"))))


@contextmanager
def _postgres(address: str) -> Iterator[Opener]:
    try:
        import ibis
        import psycopg
        from psycopg.types.numeric import FloatLoader
    except ImportError:
        raise MissingExtra("A PostgreSQL warehouse", "warehouse") from None
    settings = {"connect_timeout": _CONNECT_SECONDS} | psycopg.conninfo.conninfo_to_dict(address)
    with closing(psycopg.connect(**settings, prepare_threshold=None)) as connection:  # type: ignore[arg-type]
        # PostgreSQL answers with exact numerics where Ibis has promised floats.
        connection.adapters.register_loader("numeric", FloatLoader)
        connection.read_only = True
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        with connection.transaction():
            backend = ibis.postgres.from_connection(connection)

            def table_of(source: str) -> Table:
                query = _query(source, "postgres")
                schema = _schema_of(query, connection, backend)
                plain = {name: _plain_type(kind) for name, kind in schema.items()}
                frame: Any = nw.from_native(backend.sql(query, schema=schema).cast(plain))
                return of_frame(frame)

            yield table_of


def _plain_type(kind: Any) -> Any:
    """Whole numerics may be IDs, too long for a float. They are text, like UUIDs and enums."""
    if kind.is_decimal():
        return "string" if kind.scale == 0 else "float64"
    is_plain = kind.is_numeric() or kind.is_boolean() or kind.is_timestamp() or kind.is_date()
    return kind if is_plain else "string"


def _schema_of(query: str, connection: Any, backend: Any) -> dict[str, Any]:
    """Ibis would create a view to learn this, which a transaction that only reads cannot."""
    described = connection.execute(
        f"SELECT * FROM ({query}) AS source LIMIT 0".encode()
    ).description
    names = [column.name for column in described]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(
            f"The query has {listing(repeated)} twice. Join with USING, or name the columns with AS."
        )
    types = backend.compiler.type_mapper
    return {column.name: types.from_string(column.type_display) for column in described}


def _query(source: str, dialect: str) -> str:
    """The user's own text is parsed and written anew, so that it is one query and nothing else."""
    import sqlglot
    from sqlglot import exp

    try:
        if not re.match(r"\s*\(?\s*(select|with)\s", source, re.IGNORECASE):
            return exp.select("*").from_(exp.to_table(source, dialect=dialect)).sql(dialect)
        (statement,) = filter(None, sqlglot.parse(source, dialect))
        if isinstance(statement, exp.Query) and not statement.find(exp.DML, exp.Into):
            return statement.sql(dialect)
    except (sqlglot.errors.SqlglotError, ValueError, RecursionError):
        pass
    raise InputError(
        f"{shorten(source)!r} is neither a table's name nor one SELECT. Write a name such as "
        'analytics.events, with "double quotes" around a part that has spaces or capitals.'
    )
